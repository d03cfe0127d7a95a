"""`session follow` and `agent export`: a session's log, live or as a file."""

import json
import time
from pathlib import Path
from typing import Any

import msgspec

from trilogue.api.client import Client
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.events import LogEvent, Snapshot, Subscription
from trilogue.domain.free_sessions import SESSIONS
from trilogue.domain.views import LogEntry

from ..files import STANDARD_STREAM, writing
from ..log_lines import log_entry
from ..terminal import escaped, print_json, progress, say

_STYLES = {"user": "cyan", "assistant": "magenta", "failed": "bold red"}


async def follow(client: Client, session: str, last: int, as_json: bool) -> None:
    shown = -1

    def show(entries: list[LogEntry]) -> None:
        nonlocal shown
        for logged in (each for each in entries if each.position > shown):
            shown = logged.position
            if as_json:
                print_json(msgspec.to_builtins(logged))
            else:
                _print(logged)

    async with client.subscribe(await _feed_of(client, session)) as frames:
        async for frame in frames:
            # Read only once the feed is open, so that nothing falls between the two.
            if isinstance(frame, Snapshot):
                limit = last if frame.reason == "new" else 1000
                show((await client.session_log(session=session, limit=limit)).items)
            elif isinstance(frame, LogEvent) and frame.session == session:
                show(frame.entries)


async def _feed_of(client: Client, session: str) -> Subscription:
    """Its events are under the free sessions' account, a simulation's, or a real one."""
    await client.session_log(session=session, limit=1)  # Refuses an unknown one.
    for operation, arguments in (
        ("agent_output", {"sessionId": session, "after": 2**53}),
        ("simulation_lookup", {"session": session}),
    ):
        try:
            found = await client.call_json(operation, arguments)
        except TrilogueError as error:
            if error.code is Code.UNREACHABLE:
                raise
            continue
        if simulation := found.get("simulation"):
            return Subscription(account=simulation["account"], types=("log",))
        return Subscription(account=SESSIONS, conversation=session, types=("log",))
    return Subscription(types=("log",))


def _print(logged: LogEntry) -> None:
    entry, clock = logged.entry, time.strftime("%H:%M:%S", time.localtime(logged.at))
    failed = entry.get("failed") or entry.get("result") == "failed"
    style = _STYLES.get("failed" if failed else logged.kind, "dim")
    say((f"{clock}  ", "dim"), (f"{logged.kind:9}  ", style), log_entry(entry))


async def export(client: Client, path: Path, session: str, as_json: bool) -> None:
    arguments = {"sessionId": session, "format": "json" if as_json else "markdown"}
    with writing(path) as file:
        with progress("Exporting"):
            pages = [await client.call_json("agent_export", arguments)]
            while cursor := pages[-1].get("next"):
                pages.append(await client.call_json("agent_export", arguments | {"cursor": cursor}))
        text = _json(pages) if as_json else "".join(page.get("markdown", "") for page in pages)
        if file.isatty():
            text = "\n".join(map(escaped, text.split("\n")))
        file.write(text.encode())
    if path != STANDARD_STREAM:
        say(f"Exported {pages[0]['meta']['messageCount']:,} messages to {path}.")


def _json(pages: list[dict[str, Any]]) -> str:
    messages = [message for page in pages for message in page.get("messages", ())]
    return json.dumps({"meta": pages[0]["meta"], "messages": messages}) + "\n"
