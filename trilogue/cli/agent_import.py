"""Finding the Python function that a preset names as its `agent`."""

import inspect
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

from trilogue.domain.errors import misconfigured, suggest

_NAME = re.compile(r"([\w.]+?)(?:\.py)?:(\w+)")


def import_agent(name: str, folder: Path) -> Any:
    """`name` is "module:function". The module is installed, or else in `folder`."""
    if (match := _NAME.fullmatch(name.strip())) is None:
        raise misconfigured("Write 'agent' as 'module:function', such as 'shop_agent:answer'.")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        module = pkgutil.resolve_name(f"{match[1]}:")
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise misconfigured(f"The module {match[1]!r} cannot be imported ({cause}).") from None
    functions = dict(inspect.getmembers(module, inspect.iscoroutinefunction))
    if match[2] not in functions:
        hint = suggest(match[2], functions)
        raise misconfigured(f"The module {match[1]!r} has no async function {match[2]!r}. {hint}")
    return functions[match[2]]
