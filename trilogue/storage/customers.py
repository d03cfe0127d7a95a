"""The customer index: an account's conversations by recency. It is written with each message."""

from trilogue.domain.labels import placeholder
from trilogue.domain.messages import Message
from trilogue.domain.views import Customer, Listing

from . import scopes
from .transaction import Reader, Tx, containing

_PREVIEW_LENGTH = 200


def note_message(tx: Tx, scope_id: int, message: Message) -> None:
    name = message.sender.name if message.sender.kind == "external" else ""
    tx.run(
        """UPDATE customers SET preview = ?, last_message_at = ?, name = coalesce(?, name)
           WHERE scope = ?""",
        message.text[:_PREVIEW_LENGTH] or placeholder(message),
        tx.now,
        name or None,
        scope_id,
    )


def note_title(tx: Tx, scope_id: int, title: str) -> None:
    if title:
        tx.run("UPDATE customers SET title = ?1 WHERE scope = ?2 AND title != ?1", title, scope_id)


def title(db: Reader, scope_id: int) -> str | None:
    return db.value("SELECT title FROM customers WHERE scope = ?", scope_id) or None


def page(
    db: Reader, account: str, search: str | None, before: tuple[float, int], limit: int
) -> Listing[Customer]:
    rows = db.rows(
        """SELECT conversation, thread, kind, title, name, preview, paused, paused_until,
                  last_message_at, scope
           FROM customers JOIN scopes ON scopes.id = scope
           WHERE customers.account = ?1 AND (last_message_at, scope) < (?2, ?3)
             AND (?4 IS NULL OR title GLOB ?4 OR name GLOB ?4 OR conversation GLOB ?4
                  OR preview GLOB ?4)
           ORDER BY last_message_at DESC, scope DESC LIMIT ?5""",
        *(account, *before, containing(search) if search else None, limit + 1),
    )
    items = []
    for conversation, thread, kind, title, name, preview, paused, until, at, scope in rows[:limit]:
        reasons = scopes.flags(db, scope)
        items.append(
            Customer(
                conversation=conversation,
                thread=thread,
                kind=kind,
                title=title or (name if kind == "direct" else "") or conversation,
                preview=preview,
                unread=0,
                paused_by=None,
                last_message_at=at,
                paused=bool(paused),
                paused_until=until,
                flags=list(reasons),
                reasons=reasons,
            )
        )
    return Listing(items, "{!r}:{}".format(*rows[limit - 1][-2:]) if len(rows) > limit else None)
