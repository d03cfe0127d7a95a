"""Finding scenario files and reading them. An error names the file and the place in it."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import attrs
import msgspec

from trilogue.agents.tools.chat import CHAT_TOOLS
from trilogue.domain import history_lines
from trilogue.domain.errors import blaming, misconfigured, suggest
from trilogue.domain.requests.common import Search
from trilogue.domain.requests.conversations import MAX_IMPORT
from trilogue.domain.routes import Name
from trilogue.domain.shapes import build
from trilogue.storage.text_files import read_text, read_toml

from .scenario import (
    MOST_MEMBERS,
    MOST_STEPS,
    NOTHING,
    Customer,
    Earlier,
    Expect,
    Scenario,
    Settings,
    Step,
    WantedRoute,
)

T = TypeVar("T")

MOST_FILES = 1000
_CONFIGS = ("trilogue.toml", "pyproject.toml")
_ENDINGS = (".toml", ".toml.txt")  # Notepad adds its own, and Windows then hides it.


@attrs.frozen(kw_only=True)
class _TopLevel(Settings):
    route: Any = attrs.field(factory=dict)
    members: Annotated[dict[Name, Search], msgspec.Meta(max_length=MOST_MEMBERS)] = attrs.field(
        factory=dict
    )
    history: Any = attrs.field(factory=list)
    history_file: str | None = None
    steps: Any = attrs.field(factory=list)
    customer: Any = None
    expect: Any = attrs.field(factory=dict)


def scenario_files(*paths: str | os.PathLike[str], but: Collection[Path] = ()) -> list[Path]:
    """Each file that is named, and the scenarios in and under each folder, in order of name."""
    found: dict[Path, Path] = {}
    skipped = {path.resolve() for path in but}
    for path in map(Path, paths):
        files = [path]
        if path.is_dir():
            files = [file for file in _in_folder(path) if file.resolve() not in skipped]
        if not files:
            raise misconfigured(f"{path} holds no scenario: their names end in .toml.")
        found |= {file.resolve(): file for file in files}
    if len(found) > MOST_FILES:
        raise misconfigured(
            f"That is more than {MOST_FILES:,} scenarios. Run them a folder at a time."
        )
    return list(found.values())


def _in_folder(top: Path) -> Iterable[Path]:
    def refuse(error: OSError) -> None:
        raise misconfigured(f"{error.filename} cannot be read ({error.strerror}).")

    for folder, folders, names in os.walk(top, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(_ENDINGS) and name[0] != "." and name not in _CONFIGS:
                yield Path(folder, name)


def load(path: Path) -> Scenario:
    with blaming(str(path)):
        top = build(_TopLevel, read_toml(path))
        file = None if top.history_file is None else _beside(path, top.history_file)
        scenario = Scenario(
            path=path,
            settings=top,
            route=_table("[route]", WantedRoute, top.route),
            members=top.members,
            history=_tables("history", Earlier, top.history),
            history_file=file,
            history_lines=_history_in(file) if file else None,
            steps=_tables("steps", Step, top.steps),
            customer=None if top.customer is None else _table("[customer]", Customer, top.customer),
            expect=_table("[expect]", Expect, top.expect),
        )
        _check(scenario)
    return scenario


def _beside(scenario: Path, name: str) -> Path:
    if not name.isprintable():
        raise misconfigured("Write 'history_file' with forward slashes, as in 'old/ann.jsonl'.")
    return scenario.parent / name.replace("\\", "/")


def _table(place: str, record: type[T], data: Any) -> T:
    with blaming(place):
        if not isinstance(data, dict):
            raise misconfigured("Expected one table, with keys of its own.")
        if record is Step:
            if misplaced := data.keys() & attrs.fields_dict(Expect):
                raise misconfigured(
                    f"Unknown key {min(misplaced)!r}. Did you mean 'expect.{min(misplaced)}'?"
                )
            data = data | {"expect": _table("expect", Expect, data.get("expect", {}))}
        if isinstance(made := build(record, data), Expect):
            _check_tools([*made.calls, *made.never_calls])
        return made


def _tables(key: str, record: type[T], data: Any) -> tuple[T, ...]:
    if not isinstance(data, list):
        raise misconfigured(f"Write each entry under a [[{key}]] of its own, with double brackets.")
    if len(data) > MOST_STEPS:
        raise misconfigured(f"It has more than {MOST_STEPS} [[{key}]].")
    return tuple(_table(f"[[{key}]] number {n}", record, each) for n, each in enumerate(data, 1))


def _history_in(file: Path) -> str:
    with blaming(f"history_file {file}"):
        text = read_text(file, MAX_IMPORT)
        for chunk in history_lines.chunks(text):
            history_lines.parse(chunk)
    return text


def _check_tools(names: Iterable[str]) -> None:
    for name in names:
        if name.startswith("im_") and name not in CHAT_TOOLS:
            raise misconfigured(f"There is no tool {name[:100]!r}. {suggest(name, CHAT_TOOLS)}")


def _check(scenario: Scenario) -> None:
    if bool(scenario.steps) == bool(scenario.customer):
        raise misconfigured("A scenario has either [[steps]], or a [customer] for a model to play.")
    if scenario.history and scenario.history_file:
        raise misconfigured("Give [[history]] or 'history_file', not both.")
    if all(expect == NOTHING for expect in scenario.expectations):
        raise misconfigured('It checks nothing. Add a line such as: expect.says = "nine"')
    for number, step in enumerate(scenario.steps, 1):
        if scenario.members and step.from_ and step.from_ not in scenario.members:
            problem = f"{step.from_!r} is not in [members]. {suggest(step.from_, scenario.members)}"
            raise misconfigured(f"[[steps]] number {number}: {problem}")
