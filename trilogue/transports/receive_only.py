"""The connection of an account to which webhooks deliver, and that cannot send."""

from collections.abc import Sequence

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.sends import Outcome, Outgoing, Refused

from .capabilities import Traits
from .polling import stand_watch
from .protocol import Authorize, Inbox
from .webhook import Hook

_NO_CREDENTIALS = "This account only receives. Add it with its credentials, under this name"


class ReceiveOnly:
    """It has no identity of its own, so any number of such accounts can coexist."""

    def __init__(self, hook: Hook | None = None, refusal: str = _NO_CREDENTIALS) -> None:
        self.traits = Traits(hook=hook)
        self._refusal = refusal

    async def identify(self) -> Identity:
        return Identity("")

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        await stand_watch(inbox, None)

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return [text]

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        return Refused(self._refusal)

    async def aclose(self) -> None:
        pass
