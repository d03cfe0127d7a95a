"""One measurement of one contender, as the runner hands it to a fresh process."""

from dataclasses import dataclass
from typing import Literal

from trilogue.stress.contender import Contender
from trilogue.stress.turns import Figures, run_turns
from trilogue.stress.workload import Model

from .memory import hold_turns


@dataclass(frozen=True)
class Job:
    kind: Literal["turns", "memory"]
    conversations: int
    messages: int = 1

    async def drive(self, contender: Contender, model: Model) -> Figures:
        if self.kind == "memory":
            return await hold_turns(contender, model, self.conversations)
        return (await run_turns(contender, self.conversations, self.messages)).figures
