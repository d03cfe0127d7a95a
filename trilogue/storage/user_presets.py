"""`presets.json`. It is read at each use, so an edit by hand needs no restart."""

import json
from pathlib import Path
from typing import Any, Literal

import attrs
import msgspec

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.shapes import build

from . import folder

FILE_NAME = "presets.json"
_MAX_SIZE = 2**20

Entries = list[dict[str, Any]]
"""As written, so that one with a mistake in it outlives changes to the others."""


@attrs.frozen(kw_only=True)
class _File:
    version: Literal[1] = 1
    presets: Entries


def read(data_dir: Path) -> Entries:
    path = data_dir / FILE_NAME
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_SIZE + 1)
        if len(data) > _MAX_SIZE:
            raise ValueError("It is larger than 1 MiB")
        if not (text := data.decode("utf-8-sig")).strip():
            return []
        # The standard parser, since its errors give a line and a column.
        return build(_File, msgspec.convert(json.loads(text), dict[str, Any])).presets
    except FileNotFoundError:
        return []
    except OSError as error:
        cause = str(error.strerror)
    except UnicodeError:
        cause = "It is not UTF-8"
    except (ValueError, RecursionError, TrilogueError) as error:
        cause = str(error).rstrip(".")
    problem = f"{path} cannot be read, and is left as it is. {cause}. Mend it, or move it away."
    raise TrilogueError(Code.CONFIG_INVALID, problem)


def write(data_dir: Path, entries: Entries) -> None:
    text = json.dumps({"version": 1, "presets": entries}, indent=2, ensure_ascii=False) + "\n"
    if len(text.encode()) > _MAX_SIZE:
        raise TrilogueError(Code.TOO_LARGE, "The saved presets would be larger than 1 MiB.")
    with folder.explained(data_dir):
        folder.write_private(data_dir / FILE_NAME, text)
