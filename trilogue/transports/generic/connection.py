"""An account whose messages are pushed to it, and whose replies are posted to a URL."""

import time
from collections.abc import Sequence

import attrs

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.files import Album, Attachment
from trilogue.domain.secrets import Secret
from trilogue.domain.sends import Outcome, Outgoing, Refused
from trilogue.transports.capabilities import Traits
from trilogue.transports.http import HttpClient, exact_url
from trilogue.transports.markup import split_plainly
from trilogue.transports.polling import stand_watch
from trilogue.transports.protocol import Authorize, Connection, Inbox
from trilogue.transports.receive_only import ReceiveOnly
from trilogue.transports.webhook import Hook, body_signature

from .addresses import address, source_and_contact
from .delivery import albums_of, body_of, outcome_of
from .dialect import GENERIC, NATIVE, SIGNATURE

_SHORTEST_LIMIT = 70  # One SMS, in any script.


@attrs.frozen(kw_only=True)
class GenericOptions:
    secret: Secret | None = None
    url: str | None = attrs.field(default=None, converter=attrs.converters.optional(exact_url))
    deduplicates: bool = False
    """The operator's promise that `url` drops a request id that it has seen in the last hour."""
    max_length: int = attrs.field(default=10_000, validator=attrs.validators.ge(_SHORTEST_LIMIT))

    def __attrs_post_init__(self) -> None:
        if self.url and not self.secret:
            raise ValueError("An account with a url needs a secret, to sign what it sends there")


class GenericTransport:
    platform = "generic"
    options = GenericOptions
    dialect = GENERIC
    address = staticmethod(address)

    def connect(self, options: GenericOptions) -> Connection:
        if options.url and options.secret:
            return PostingConnection(options, options.url, options.secret)
        hook = Hook(options.secret) if options.secret else None
        return ReceiveOnly(hook, "This account only receives: it has no url")


class NativeTransport(GenericTransport):
    platform = "native"
    dialect = NATIVE


class PostingConnection:
    def __init__(self, options: GenericOptions, url: str, secret: Secret) -> None:
        self.traits = Traits(hook=Hook(secret), send_slots=None if options.deduplicates else 16)
        self._options = options
        self._url = url
        self._secret = secret
        self._http = HttpClient()

    async def identify(self) -> Identity:
        return Identity("", dedup_domain=self._url if self._options.deduplicates else None)

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        await stand_watch(inbox, None)

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return split_plainly(text, markdown, self._options.max_length)

    def group(self, attachments: Sequence[Attachment]) -> Sequence[Album]:
        return albums_of(attachments)

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        if not (recipient := source_and_contact(message.conversation)):
            return Refused('The conversation must be a source and a contact, such as "sms:42"')
        body = body_of(message, *recipient, time.time())
        headers = {
            "content-type": "application/json",
            "idempotency-key": message.key,
            SIGNATURE: body_signature(self._secret, body),
        }
        response = await self._http.request(
            "POST", self._url, content=body, headers=headers, authorize=authorize
        )
        return outcome_of(response, message.key)

    async def aclose(self) -> None:
        await self._http.aclose()
