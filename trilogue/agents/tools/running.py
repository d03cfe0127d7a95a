"""Running a granted tool, such that whatever goes wrong is fit for a model to read."""

import structlog
import trio

from trilogue.domain.secrets import Secrets

from . import Tool, ToolContext, ToolError

_log = structlog.get_logger("trilogue")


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
