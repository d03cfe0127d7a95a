"""Pushes that are one flat JSON object for each message, signed over the body."""

import uuid
from collections.abc import Sequence

import attrs

from trilogue.domain.messages import Incoming, Page, Quote
from trilogue.domain.shapes import LONGEST_NAME
from trilogue.transports.loose import Loose
from trilogue.transports.webhook import (
    Hook,
    Malformed,
    Push,
    Receiver,
    body_signature,
    expect,
)

SIGNATURE = "x-agentproto-signature"
OUTGOING = "trilogue.send"
"""The `type` of what we post. It is signed like a push, so it must never be read as one."""
LONGEST_ID = 512
LONGEST_TEXT = 100_000
_TEXT = ("text", "body", "message")


@attrs.frozen(kw_only=True)
class FlatDialect:
    """Each field is read from the first of its keys that has a value."""

    header: str = SIGNATURE
    source: Sequence[str]
    contact: Sequence[str]
    id: Sequence[str]
    text: Sequence[str] = ("text",)
    events: str | None = None
    """The key of a list of raw events, whose texts stand in for a missing one."""

    def verify(self, push: Push, hook: Hook) -> None:
        expect(push.headers.get(self.header), body_signature(hook.secret, push.body))

    def read(self, push: Push, receiver: Receiver) -> Sequence[Page]:
        body = push.json()
        if body["type"].text == OUTGOING:
            return ()
        source = receiver.source or _id(body, self.source, "source")
        if not source:
            raise Malformed("missing_source")
        if not (contact := _id(body, self.contact, "contact_ref")):
            raise Malformed("missing_contact_ref")
        if not (text := _text(body, self.text) or self._text_of_events(body)):
            return ()
        if len(text) > LONGEST_TEXT:
            raise Malformed("text_too_long")
        address = receiver.address(source, contact)
        if len(address.conversation) > LONGEST_NAME:  # A shortened one could not be answered.
            raise Malformed("contact_ref_too_long")
        quoted = _id(body, ("reply_to",), "reply_to")
        message = Incoming(
            conversation=address.conversation,
            kind=address.kind,
            # Equal texts are not repeats, so a message without an id is always a new one.
            id=_id(body, self.id, "message_id") or f"minted-{uuid.uuid4().hex}",
            sender_id=address.sender or address.conversation,
            sender_name=body["sender_name"].text[:LONGEST_ID],
            occurred_at=push.now,
            text=text,
            quote=Quote(quoted) if quoted else None,
        )
        return [Page([message])]

    def _text_of_events(self, body: Loose) -> str:
        events = body[self.events].elements if self.events else ()
        return "\n".join(filter(None, (_text(event, _TEXT) for event in events)))


GENERIC = FlatDialect(
    source=("channel", "source"),
    contact=("from", "sender", "contact_ref"),
    id=("provider_message_id", "message_id", "id"),
    text=_TEXT,
)
NATIVE = FlatDialect(
    source=("source",), contact=("contact_ref",), id=("message_id",), events="messages"
)


def _id(body: Loose, keys: Sequence[str], field: str) -> str:
    found = next((given for key in keys if (given := body[key].id).strip()), "")
    if len(found) > LONGEST_ID:
        raise Malformed(f"{field}_too_long")
    return found


def _text(body: Loose, keys: Sequence[str]) -> str:
    return next((text for key in keys if (text := body[key].text).strip()), "")
