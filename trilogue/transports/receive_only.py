"""The connection of an account that exists only because a webhook delivers to it."""

from collections.abc import Sequence

from trilogue.domain.accounts import Identity, Plan
from trilogue.domain.sends import Outcome, Outgoing, Refused

from .polling import stand_watch
from .protocol import Authorize, Inbox


class ReceiveOnly:
    async def identify(self) -> Identity:
        return Identity("")

    async def listen(self, plan: Plan, inbox: Inbox) -> None:
        await stand_watch(inbox, None)

    def split(self, text: str, markdown: bool) -> Sequence[str]:
        return [text]

    async def send(self, message: Outgoing, authorize: Authorize) -> Outcome:
        return Refused("This account only receives. Add it with its credentials, under this name")

    async def aclose(self) -> None:
        pass
