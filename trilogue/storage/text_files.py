"""Reading files that people write. An error gives the cause, and its caller adds the place."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from trilogue.domain.errors import Code, TrilogueError

MAX_TOML = 2**20
DEEPEST_KEY = 100  # For a dotted key, tomllib needs quadratic memory.
_DEEP_KEY = re.compile(rf"(?:\.[\w-]++){{{DEEPEST_KEY}}}")
_TOO_DEEP = "The file is nested too deeply."


def read_text(path: Path, limit: int, if_missing: str = "") -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            if len(text := file.read(limit + 1)) <= limit:
                return text
        problem = f"The file is larger than {limit // 2**20} MiB."
    except FileNotFoundError:
        problem = f"There is no such file. {if_missing}".rstrip()
    except OSError as error:
        problem = f"The file cannot be read ({error.strerror})."
    except UnicodeDecodeError:
        problem = "The file is not UTF-8. Save it in that encoding."
    raise TrilogueError(Code.CONFIG_INVALID, problem)


def read_toml(path: Path, if_missing: str = "") -> dict[str, Any]:
    text = read_text(path, MAX_TOML, if_missing)
    if _DEEP_KEY.search(text):
        raise TrilogueError(Code.CONFIG_INVALID, _TOO_DEEP)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        problem = f"Not valid TOML: {error}.{_lookalike(text, str(error))}"
    except RecursionError:
        problem = _TOO_DEEP
    raise TrilogueError(Code.CONFIG_INVALID, problem)


def _lookalike(text: str, error: str) -> str:
    """Word processors put in curled quotes and no-break spaces, which look right on screen."""
    if error.startswith(("Unescaped '\\'", "Invalid hex value")):
        return " Put text that has backslashes in single quotes."
    if at := re.search(r"line (\d+), column (\d+)\)$", error):
        found = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1]
        if found == "`":
            return " Remove the backticks, which came with text copied from Markdown."
        if not (found.isascii() or found.isalnum()):
            name = unicodedata.name(found, "odd character").lower()
            return f" Retype the {name} there as a plain one."
    return ""
