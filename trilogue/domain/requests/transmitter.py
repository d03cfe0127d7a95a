"""Requests about reaching a person, and bringing their answer back."""

from typing import Annotated

import attrs
import msgspec

from ..access import INSPECTORS, MESSENGERS
from ..asks import Ask, Asked
from ..calls import Calls, Operation
from ..contacts import (
    Binding,
    BotToken,
    BotWebhook,
    DeliveryStatus,
    NewPairing,
    Owner,
    Pairing,
    Transmitted,
)
from ..files import MOST_ATTACHMENTS, AttachmentType
from ..routes import Name
from ..shapes import duration, optional_duration
from ..views import Deleted, Listing
from .common import Change, OptionalText, Paged, Text

Wait = Annotated[int, msgspec.Meta(ge=0, le=49_000)]
Ref = Annotated[str, msgspec.Meta(max_length=256)]


@attrs.frozen(kw_only=True)
class FileAt:
    path: Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]
    type: AttachmentType | None = None
    caption: Annotated[str, msgspec.Meta(max_length=4096)] = ""


@attrs.frozen(kw_only=True, slots=False)
class ToContact:
    alias: Name | None = None
    """The account."""
    source: Ref = ""
    """The platform or channel. Or a chat, with `contact_ref` as one person in it."""
    contact_ref: Ref = ""


@attrs.frozen(kw_only=True)
class TransmitMessage(ToContact, Change):
    """Message a person, by default your owner. Their replies come to the session as prompts."""

    provider: Name | None = None
    """The account's platform, if you want that checked."""
    text: OptionalText = ""
    attachments: Annotated[tuple[FileAt, ...], msgspec.Meta(max_length=MOST_ATTACHMENTS)] = ()
    sessionId: Name | None = None
    """Who gets the replies. A session leaves it out."""
    bind: bool = True
    expires_in: float | None = attrs.field(default=None, converter=optional_duration)
    """How long the binding lasts. By default, for good."""


@attrs.frozen(kw_only=True)
class CheckDelivery:
    """See how a transmitted message stands."""

    message_id: Name
    """Its `message_id`, or its `request_id`."""
    alias: Name | None = None


@attrs.frozen(kw_only=True)
class AskPerson(Change):
    """Ask a person a question in chat, by default your owner. Then call ask_wait with the id."""

    text: Text
    to: Name | None = None
    """An owner's id, or "account:contact"."""
    expires_in: float = attrs.field(default=86400.0, converter=duration)


@attrs.frozen(kw_only=True)
class AskWait:
    """Wait for the answer to ask_person. While the status is "pending", call it again."""

    id: Name
    timeoutMs: Wait = 25_000


@attrs.frozen(kw_only=True)
class AskCancel(Change):
    """Stop waiting for an answer, so that the person's next message is not taken for one."""

    id: Name


@attrs.frozen(kw_only=True)
class AskList(Paged):
    """List the questions put to people, oldest first, with their answers."""


@attrs.frozen(kw_only=True)
class BindingCreate(ToContact, Change):
    """Send a contact's messages to a session from now on, in place of any route."""

    sessionId: Name
    expires_in: float | None = attrs.field(default=None, converter=optional_duration)


@attrs.frozen(kw_only=True)
class BindingList(Paged):
    """List the bindings, oldest first. A session sees its own."""

    alias: Name | None = None
    sessionId: Name | None = None


@attrs.frozen(kw_only=True)
class BindingDelete(ToContact, Change):
    """Stop sending a contact's messages to a session."""


@attrs.frozen(kw_only=True)
class OwnerList:
    """List those who speak with the operator's authority. The first is the default recipient."""


@attrs.frozen(kw_only=True)
class OwnerDelete(Change):
    """Take the operator's authority from someone who paired, and end their bindings and asks."""

    alias: Name
    id: Name


@attrs.frozen(kw_only=True)
class PairingStart:
    """Make a one-time code. Whoever sends it to the account within 10 minutes becomes an owner."""

    alias: Name | None = None
    """The account. By default, the only one."""


@attrs.frozen(kw_only=True)
class PairingWait:
    """Wait for a pairing code to be used."""

    id: Name
    timeoutMs: Wait = 25_000


@attrs.frozen(kw_only=True)
class TelegramBotTokenSet:
    """Add a Telegram account with a bot's token, or replace the token of one."""

    token: Name = attrs.field(repr=False)
    alias: Name = "default"
    base_url: Name | None = None
    """For a new account: another Bot API server."""


@attrs.frozen(kw_only=True)
class TelegramBotTokenStatus:
    """Tell whether a Telegram account has a token, and which, without showing it."""

    alias: Name = "default"


@attrs.frozen(kw_only=True)
class TelegramBotSetWebhook:
    """Have Telegram push to a public /inbound/<slug>. That endpoint is made if it is missing."""

    url: Annotated[str, msgspec.Meta(min_length=1, max_length=2048)]
    alias: Name = "default"
    secret_token: Name | None = attrs.field(default=None, repr=False)
    """By default the endpoint's own, or else a new one."""


class TransmitterOperations(Calls):
    transmit_message = Operation(TransmitMessage, Transmitted, MESSENGERS, sessions="work")
    check_delivery = Operation(
        CheckDelivery, DeliveryStatus, MESSENGERS | INSPECTORS, sessions="work"
    )
    ask_person = Operation(AskPerson, Asked, MESSENGERS, sessions="work")
    ask_wait = Operation(AskWait, Ask, MESSENGERS, sessions="work")
    ask_cancel = Operation(AskCancel, Ask, MESSENGERS, sessions="work")
    ask_list = Operation(AskList, Listing[Ask], MESSENGERS | INSPECTORS)
    binding_create = Operation(BindingCreate, Binding)
    binding_list = Operation(BindingList, Listing[Binding], INSPECTORS, sessions="work")
    binding_delete = Operation(BindingDelete, Deleted, sessions="work")
    owner_list = Operation(OwnerList, Listing[Owner], MESSENGERS | INSPECTORS, sessions="work")
    owner_delete = Operation(OwnerDelete, Deleted)
    pairing_start = Operation(PairingStart, NewPairing)
    pairing_wait = Operation(PairingWait, Pairing)
    telegram_bot_token_set = Operation(TelegramBotTokenSet, BotToken)
    telegram_bot_token_status = Operation(TelegramBotTokenStatus, BotToken)
    telegram_bot_set_webhook = Operation(TelegramBotSetWebhook, BotWebhook)
