"""The fields that many requests share."""

from typing import Annotated

import attrs
import msgspec

from ..routes import Name

Text = Annotated[str, msgspec.Meta(min_length=1, max_length=100_000)]
OptionalText = Annotated[str, msgspec.Meta(max_length=100_000)]
Search = Annotated[str, msgspec.Meta(max_length=256)]
Thread = Annotated[str, msgspec.Meta(max_length=256)]


@attrs.frozen(kw_only=True, slots=False)
class Change:
    operation_id: Name | None = None
    """Repeat a call with the same id to get its first result, and change nothing."""


@attrs.frozen(kw_only=True, slots=False)
class Paged:
    limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 500
    cursor: Name | None = None


@attrs.frozen(kw_only=True, slots=False)
class InScope:
    account: Name
    conversation: Name
    thread: Thread = ""

    @property
    def name(self) -> tuple[str, str, str]:
        return self.account, self.conversation, self.thread
