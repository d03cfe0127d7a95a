"""Running a granted tool, such that whatever goes wrong is fit for a model to read."""

import structlog
import trio

from trilogue.domain.secrets import Secrets

from ..protocol import TurnPort
from . import Tool, ToolContext, ToolError

_log = structlog.get_logger("trilogue")


async def announce_call(turn: TurnPort) -> None:
    """Store that a call may have run. Raises `ToolError` if a pause comes before that is done."""
    if await turn.proceed():
        await turn.save()
    if not await turn.proceed() or (turn.account_is_paused and not turn.log.progress.private):
        raise ToolError("Not run: a person has paused you in this conversation.")


async def run_tool(
    tool: Tool, arguments: str, context: ToolContext, timeout: float, secrets: Secrets
) -> str:
    try:
        with trio.move_on_after(max(timeout, 0)):
            return await tool.run(arguments, context)
    except ToolError:
        raise
    except Exception as error:
        _log.error("tool failed", tool=tool.spec.name, **secrets.describe(error))
        raise ToolError(f"The tool failed ({type(error).__name__}).") from None
    raise ToolError(f"The tool was stopped after {timeout:g} s. It may have taken effect.")
