"""The request that has a model judge a transcript."""

from typing import Annotated

import attrs
import msgspec

from ..calls import Calls, Operation
from ..routes import Name
from ..verdicts import Spoken, Verdict
from .common import Text


@attrs.frozen(kw_only=True)
class SimulationJudge:
    """Ask a preset's model whether a claim is true of a transcript. It gets no tools."""

    preset: Name
    claim: Text
    transcript: Annotated[list[Spoken], msgspec.Meta(max_length=10_000)] = attrs.field(repr=False)


class JudgingOperations(Calls):
    simulation_judge = Operation(SimulationJudge, Verdict)
