"""A workspace's folder, as unchanging snapshots of its instructions, skills and files."""

import hashlib
import mimetypes
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs
import structlog
import trio

from trilogue.domain.errors import Code, TrilogueError

from ..tools import Tool
from .disk import File, FolderTooLarge, scan
from .lookup import TOOL_NAME, reading_tool
from .sendable import NOTHING, Sendable

MAX_INSTRUCTIONS = 100_000
_LISTED_SKILLS = 100
_LISTED_FILES = 30
_NOT_TEXT = "(This file cannot be read as text. It can be sent as an attachment.)"

_INSTRUCTIONS = ("agents.md", "instructions.md")
_SKILL = re.compile(r"skills/(?!readme\.md)([^/]+)(?:/skill)?\.md", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_DESCRIPTION = re.compile(r"^description *: *(?:[>|][+-]?)?(.*(?:\n+[ \t].*)*)", re.I | re.M)

log = structlog.get_logger()


@attrs.frozen(eq=False)
class Content:
    """One revision of a folder. It is the same object for as long as the folder is unchanged."""

    revision: str
    prompt: str = attrs.field(repr=False)
    tools: Sequence[Tool] = attrs.field(repr=False)
    sendable: Sendable = attrs.field(default=NOTHING, repr=False)


EMPTY = Content("", "", ())


@attrs.frozen
class _Snapshot:
    files: Mapping[str, File] = attrs.field(factory=dict)
    content: Content = EMPTY
    problem: str = ""


class WorkspaceFolder:
    def __init__(self, path: Path, *, threads: bool) -> None:
        self._path = path
        self._threads = threads
        self._limiter = trio.CapacityLimiter(2)  # On a hung disk, abandoned scans pile up.
        self._snapshot = _Snapshot()
        self._scans_begun = 0
        self._newest_scan = 0
        self._scanning: trio.Event | None = None

    async def lease(self) -> Content:
        """The folder with every edit made before this call.

        A scan already under way may have missed one, so all who arrive during it share the next.
        """
        needed = self._scans_begun + 1
        await trio.lowlevel.checkpoint()
        while self._newest_scan < needed:
            if self._scanning is None:
                await self._scan()
            else:
                await self._scanning.wait()
        if problem := self._snapshot.problem:
            message = f"The workspace folder {self._path} cannot be used: {problem}."
            raise TrilogueError(Code.CONFIG_INVALID, message)
        return self._snapshot.content

    async def _scan(self) -> None:
        self._scans_begun += 1
        self._scanning = done = trio.Event()
        try:
            if self._threads:
                self._snapshot = await trio.to_thread.run_sync(
                    self._refresh, self._snapshot, abandon_on_cancel=True, limiter=self._limiter
                )
            else:
                self._snapshot = self._refresh(self._snapshot)
            self._newest_scan = self._scans_begun
        finally:  # If this task was cancelled, one of those waiting takes over.
            self._scanning = None
            done.set()

    def _refresh(self, old: _Snapshot) -> _Snapshot:
        try:
            files = scan(self._path, old.files)
        except OSError as error:
            return attrs.evolve(old, problem=(error.strerror or "it cannot be read").lower())
        except FolderTooLarge as error:
            return attrs.evolve(old, problem=str(error))
        if problem := _fault_in_instructions(files):
            return attrs.evolve(old, problem=problem)
        if files == old.files:
            return _Snapshot(files, old.content)

        for name, file in files.items():
            if file.problem and file != old.files.get(name) and not _is_for_sending(name, file):
                path = str(self._path / name)
                log.warning("workspace_file_left_out", path=path, reason=f"It {file.problem}.")
        usable = {name: file for name, file in sorted(files.items()) if file.sendable}
        digests = [(name, file.digest) for name, file in usable.items()]
        revision = hashlib.sha256(ascii(digests).encode()).hexdigest()[:16]
        if revision == old.content.revision:
            return _Snapshot(files, old.content)
        texts = {name: file.text for name, file in usable.items()}
        return _Snapshot(files, _content(revision, self._path, texts, self._threads))


def _is_for_sending(name: str, file: File) -> bool:
    """Nobody expects a photo to be read as text, so it draws no warning."""
    return file.sendable and not (mimetypes.guess_type(name)[0] or "text/").startswith("text/")


def _fault_in_instructions(files: Mapping[str, File]) -> str:
    """Any other file is left out if it is faulty. An agent must not run without these."""
    for name, file in files.items():
        if name.lower() in _INSTRUCTIONS:
            if file.problem:
                return f"{name} {file.problem}"
            if len(file.text) > MAX_INSTRUCTIONS:
                return f"{name} is longer than {MAX_INSTRUCTIONS:,} characters"
    return ""


def _content(revision: str, folder: Path, texts: Mapping[str, str], threads: bool) -> Content:
    """A file that is not text has an empty one."""
    if not texts:
        return EMPTY
    instructions = [text.strip() for name, text in texts.items() if name.lower() in _INSTRUCTIONS]
    readable = {name: text for name, text in texts.items() if name.lower() not in _INSTRUCTIONS}
    skills = [name for name in readable if _SKILL.fullmatch(name) and texts[name]]
    others = [name for name in readable if not name.lower().startswith("skills/")]
    sections = list(dict.fromkeys(instructions))  # One may be a link to the other.
    if skills:
        lines = [f"{name}: {_summary(readable[name])}" for name in skills]
        opening = f"# Skills\nWhen one fits the task, read it with {TOOL_NAME} and follow it."
        sections.append(_listing(opening, lines, _LISTED_SKILLS))
    others.sort(key=lambda name: name.count("/"))
    if references := [name for name in others if texts[name]]:
        opening = f"# Files\nLook facts up in these with {TOOL_NAME} rather than guess."
        sections.append(_listing(opening, references, _LISTED_FILES))
    if media := [name for name in others if not texts[name]]:
        opening = (
            f"# Attachments\nYou can send these but not read them. {TOOL_NAME} finds them by name."
        )
        sections.append(_listing(opening, media, _LISTED_FILES))
    shown = {name: text or _NOT_TEXT for name, text in readable.items()}
    tools = (reading_tool(shown, threads=threads),) if shown else ()
    # Instructions and skills are the agent's alone, whoever asks for them.
    return Content(revision, "\n\n".join(sections), tools, Sendable(folder, others, threads))


def _listing(opening: str, lines: Sequence[str], limit: int) -> str:
    more = [f"and {len(lines) - limit} more"] if len(lines) > limit else []
    return "\n- ".join([opening, *lines[:limit], *more])


def _summary(skill: str) -> str:
    """The `description` in a skill's front matter, or else its first line."""
    front = _FRONT_MATTER.match(skill)
    if front and (description := _DESCRIPTION.search(front[1])):
        summary = description[1].strip().strip("\"'")
    else:
        summary = skill[front.end() if front else 0 :].strip().partition("\n")[0].lstrip("# ")
    return " ".join(summary.split())[:400]
