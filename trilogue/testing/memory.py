"""A chat platform that lives in memory."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import trio

from trilogue.domain.files import Album, Attachment, File, image_type
from trilogue.domain.messages import Media
from trilogue.domain.splitting import split_text
from trilogue.transports import (
    Authorize,
    Identity,
    Inbox,
    Incoming,
    Outcome,
    Outgoing,
    Page,
    Plan,
    Sent,
    TooLarge,
    TransportError,
)

_PAGE_SIZE = 100


@attrs.frozen
class _NoOptions:
    pass


class MemoryTransport:
    """Plays the platform for one account, declared as `Account("memory")`.

    Like a real platform it outlives the runtime, and delivers again whatever was not
    acknowledged. Subclass it and override `send`, `listen` or `identify` to misbehave.
    """

    options = _NoOptions

    def __init__(
        self,
        platform: str = "memory",
        *,
        now: Callable[[], float] = time.time,
        max_length: int = 4096,
    ) -> None:
        self.platform = platform
        self.identity = Identity(f"{platform}-account", "Our account")
        self.sent: list[Outgoing] = []
        self._now = now
        self._max_length = max_length
        self._ids = itertools.count(1)
        self._unacknowledged: list[Incoming] = []
        self._shared: dict[str, bytes] = {}
        self._arrived = trio.Event()
        self._unread: defaultdict[str, list[str]] = defaultdict(list)
        self._readers: dict[str, trio.Event] = {}

    def say(self, conversation: str, text: str, **fields: Any) -> Incoming:
        """Write to the account as a counterpart. `fields` override those of `Incoming`."""
        fields.setdefault("id", self.new_id())
        fields.setdefault("sender_id", conversation)
        fields.setdefault("occurred_at", self._now())
        message = Incoming(conversation=conversation, text=text, **fields)
        self.deliver(message)
        return message

    def share(
        self, conversation: str, name: str, data: bytes, text: str = "", **fields: Any
    ) -> Incoming:
        """Send the account an image or a file, as `say` does text. `text` is its caption."""
        reference = f"file-{len(self._shared)}"
        self._shared[reference] = data
        fields.setdefault("format", "image" if image_type(data) else "file")
        fields.setdefault("media", Media(fields["format"], name, reference, size=len(data)))
        return self.say(conversation, text, **fields)

    def deliver(self, message: Incoming) -> None:
        self._unacknowledged.append(message)
        self._arrived.set()

    def new_id(self) -> str:
        return str(next(self._ids))

    async def reply(self, conversation: str) -> str:
        """Wait for the next message that the account sends to this conversation."""
        while not self._unread[conversation]:
            await self._readers.setdefault(conversation, trio.Event()).wait()
        return self._unread[conversation].pop(0)

    def texts(self, conversation: str) -> list[str]:
        """Everything sent to this conversation so far."""
        return [message.text for message in self.sent if message.conversation == conversation]

    def files(self, conversation: str) -> list[File]:
        """Every file sent to this conversation so far."""
        return [
            file for sent in self.sent if sent.conversation == conversation for file in sent.files
        ]

    def connect(self, options: _NoOptions) -> "MemoryTransport":
        return self

    async def identify(self) -> Identity:
        return self.identity

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        await inbox.store(Page())
        while True:
            if not self._unacknowledged:
                self._arrived = trio.Event()
                await self._arrived.wait()
            messages = self._unacknowledged[:_PAGE_SIZE]
            await inbox.store(Page(messages, cursor=messages[-1].id))
            del self._unacknowledged[: len(messages)]

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return split_text(text, self._max_length)

    def group(self, attachments: Sequence[Attachment]) -> Sequence[Album]:
        return [tuple(attachments)]

    async def fetch(self, media: Media, limit: int) -> bytes:
        data = self._shared.get(media.reference)
        if data is None:
            raise TransportError("There is no such file")
        if len(data) > limit:
            raise TooLarge("The file is too large")
        return data

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        await authorize()
        self.sent.append(message)
        self._unread[message.conversation].append(message.text)
        if (reader := self._readers.pop(message.conversation, None)) is not None:
            reader.set()
        return Sent(self.new_id())

    async def aclose(self) -> None:
        pass
