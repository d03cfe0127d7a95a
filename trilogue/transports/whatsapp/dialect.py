"""Meta's webhook: its handshake, its signature, and the batches that it delivers."""

import hashlib
from collections.abc import Iterator, Sequence

import attrs

from trilogue.domain.messages import Incoming, Move, Page, Quote, Report
from trilogue.transports.loose import Loose
from trilogue.transports.webhook import (
    Challenge,
    Hook,
    Malformed,
    Push,
    Receiver,
    body_signature,
    expect,
)

from .answers import cause_of
from .content import content_of

# Other fields reuse the keys `messages` and `statuses`, for calls and for old chats.
_CHAT_FIELDS = ("messages", "smb_message_echoes", "")
# Nothing to answer. Stored as the person's, a notice would also seem to open the reply window.
_LEFT_OUT = ("reaction", "revoke", "system", "request_welcome")
_HAS_LEFT = ("sent", "delivered", "read", "played")


class WhatsAppDialect:
    def verify(self, push: Push, hook: Hook) -> None:
        if push.method == "GET":
            expect(push.query.get("hub.verify_token"), (hook.verify_token or hook.secret).reveal())
        else:
            expect(push.headers.get("x-hub-signature-256"), body_signature(hook.secret, push.body))

    def read(self, push: Push, receiver: Receiver) -> Challenge | Sequence[Page]:
        if push.method == "GET":
            if not (challenge := push.query.get("hub.challenge")):
                raise Malformed("missing_challenge")
            return Challenge(challenge.encode(errors="replace"), "text/plain")
        by_number: dict[str, list[_Change]] = {}
        for entry in push.json()["entry"].elements:
            for item in entry["changes"].elements:
                if item["field"].text in _CHAT_FIELDS:
                    change = _Change(item["value"], receiver, push.now)
                    by_number.setdefault(change.number_id, []).append(change)
        pages = [
            Page(
                messages=[message for change in changes for message in change.messages()],
                reports=[report for change in changes for report in change.reports()],
                moves=[move for change in changes for move in change.moves()],
                addressee=number_id,
            )
            for number_id, changes in by_number.items()
        ]
        return [page for page in pages if not page.is_empty]


@attrs.frozen
class _Change:
    """One item of a batch. All of it concerns one business number."""

    value: Loose
    receiver: Receiver
    now: float
    _contacts: dict[str, Loose] = attrs.field(init=False)

    @_contacts.default
    def _index_contacts(self) -> dict[str, Loose]:
        listed = self.value["contacts"].elements
        by_id = {c[key].id: c for c in listed for key in ("user_id", "wa_id") if c[key].id}
        # A message that names nobody belongs to the contact, if there is just one.
        return by_id | {"": listed[0]} if len(listed) == 1 else by_id

    @property
    def number_id(self) -> str:
        return self.value["metadata"]["phone_number_id"].id

    def messages(self) -> Iterator[Incoming]:
        for key, side in (("messages", "from"), ("message_echoes", "to")):
            for message in self.value[key].elements:
                person = self._person(message[side].id or message[f"{side}_user_id"].id)
                if person and message["type"].text not in _LEFT_OUT:
                    yield self._translate(message, person, is_ours=side == "to")

    def reports(self) -> Iterator[Report]:
        for status in self.value["statuses"].elements:
            chat = self._person(status["recipient_id"].id or status["recipient_user_id"].id)
            # That one member of a group missed a message does not mean that it failed.
            member = status["recipient_participant_id"] or status["recipient_participant_user_id"]
            has_failed = status["status"].text == "failed" and not member
            if chat and status["id"].id and (has_failed or status["status"].text in _HAS_LEFT):
                error, *_ = status["errors"].elements or [Loose()]
                yield Report(
                    conversation=self._conversation(chat),
                    message_id=status["id"].id,
                    key=status["biz_opaque_callback_data"].text,
                    failure=cause_of(error["code"].integer) if has_failed else None,
                )

    def moves(self) -> Iterator[Move]:
        for message in self.value["messages"].elements:
            system = message["system"]
            old = self._person(message["from"].id or message["from_user_id"].id)
            new = system["wa_id"].id or system["new_wa_id"].id or system["user_id"].id
            is_change = system["type"].text.endswith(("changed_number", "changed_user_id"))
            if is_change and old and new and new != old:
                yield Move(self._conversation(old), self._conversation(new))
            hidden = self._contacts.get(old, Loose())["user_id"].id
            if hidden not in ("", old) and message["type"].text not in _LEFT_OUT:
                # A username may have hidden their number until now.
                yield Move(self._conversation(hidden), self._conversation(old), if_known=True)

    def _translate(self, message: Loose, person: str, is_ours: bool) -> Incoming:
        """`person` wrote it or, if the business did, received it."""
        group, context, edit = message["group_id"].id, message["context"], message["edit"]
        profile = self._contacts.get(person, Loose())["profile"]
        name = profile["name"].text or profile["username"].text
        text, shape, media = content_of(message)
        quoted = edit["original_message_id"].id or context["id"].id
        sent_at = _seconds(message["timestamp"]) or self.now
        return Incoming(
            conversation=self._conversation(group or person),
            kind="group" if group else "direct",
            title="" if group else name,
            id=message["id"].id or _stand_in_id(message, sent_at),
            sender_id=(self.number_id or message["from"].id) if is_ours else person,
            sender_name="" if is_ours else name,
            origin="native" if is_ours else "person",
            occurred_at=sent_at,
            text=text,
            format=shape,
            media=media,
            quote=Quote(quoted) if quoted else None,
            mentioned=bool(group) and self._is_business(context["from"].id),
            passive=message["type"].text == "edit",
        )

    def _person(self, given: str) -> str:
        """Their phone number or, where a username hides that, their business-scoped id."""
        contact = self._contacts.get(given, Loose())
        return contact["wa_id"].id or given or contact["user_id"].id

    def _conversation(self, chat: str) -> str:
        return self.receiver.address(self.receiver.source or chat, chat).conversation

    def _is_business(self, number: str) -> bool:
        shown = self.value["metadata"]["display_phone_number"].id
        return bool(number) and number in (shown, *self.receiver.identity.handles)


def _seconds(timestamp: Loose) -> float | None:
    text = timestamp.text
    return float(text) if text.isdecimal() else timestamp.number


def _stand_in_id(message: Loose, sent_at: float) -> str:
    return hashlib.sha256(ascii((message.value, sent_at)).encode()).hexdigest()[:32]
