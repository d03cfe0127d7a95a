"""One measurement of one contender, as the runner hands it to a fresh process."""

from dataclasses import dataclass
from typing import Literal

from . import drivers
from .contender import Contender
from .workload import Model


@dataclass(frozen=True)
class Job:
    kind: Literal["turns", "memory"]
    conversations: int
    messages: int = 1

    async def drive(self, contender: Contender, model: Model) -> drivers.Figures:
        if self.kind == "memory":
            return await drivers.memory(contender, model, self.conversations)
        return await drivers.turns(contender, self.conversations, self.messages)
