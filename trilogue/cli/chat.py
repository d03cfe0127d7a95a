"""`trilogue chat`: a preset in a runtime of its own, with the terminal as its one customer."""

import io
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

import attrs
import trio

from trilogue import Account, Route, Runtime
from trilogue.domain import events
from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.imports import server_of
from trilogue.domain.scopes import Flag
from trilogue.domain.views import LogEntry
from trilogue.testing import MemoryTransport

from .apart import open_briefly
from .config import Config
from .terminal import progress, say

_ACCOUNT, _CUSTOMER = "chat", "customer"
_WITHOUT_A_TURN = (Flag.TURN_CAP, Flag.QUARANTINED)


async def run(config: Config, preset: str | None, workspace: str | None, name: str) -> int:
    """Returns the exit status: 1 if a message went without an answer or a handoff."""
    preset = _chosen(config, preset)
    used = (r.workspace for r in config.routes if (r.preset or config.default_preset) == preset)
    workspace = workspace or next(used, "default")
    platform, failed = MemoryTransport(), False
    alone = _only(config, preset, workspace, Account(platform.platform))
    with tempfile.TemporaryDirectory(prefix="trilogue-chat-") as data_dir:
        async with (
            open_briefly(alone, Path(data_dir), transports=[platform]) as runtime,
            runtime.subscribe(events.Subscription(account=_ACCOUNT)) as frames,
        ):
            about = "Its model and tools are the real ones. Nothing is kept. Ctrl-D ends it."
            say((f"You are a customer of the preset {preset}. {about}", "dim"), stderr=True)
            while (line := await _read_line(name)) is not None:
                if line:
                    platform.say(_CUSTOMER, line, sender_name=name)
                    await _show_turn(frames)
                    failed |= bool(await _show_flags(runtime) - {Flag.HANDOFF})
    return int(failed)


def _only(config: Config, name: str, workspace: str, account: Account) -> Config:
    """What this preset needs and no more, so that nothing else starts or asks for its secrets."""
    preset = config.presets[name]
    servers = set(map(server_of, preset.imports))
    route = Route(
        account=_ACCOUNT, kind="direct", preset=name, workspace=workspace, allow_from=[_CUSTOMER]
    )
    return attrs.evolve(
        config,
        accounts={_ACCOUNT: account},
        routes=[route],
        endpoints={},
        presets={name: preset},
        default_preset=None,
        harnesses={key: each for key, each in config.harnesses.items() if key == preset.harness},
        mcp_servers={key: each for key, each in config.mcp_servers.items() if key in servers},
        sessions=attrs.evolve(config.sessions, adapters={}),
    )


def _chosen(config: Config, preset: str | None) -> str:
    preset = preset or config.default_preset
    if preset is None and len(config.presets) == 1:
        return next(iter(config.presets))
    if preset is None or preset not in config.presets:
        problem = "Name a preset." if preset is None else f"There is no preset {preset!r}."
        raise TrilogueError(Code.INVALID, f"{problem} {suggest(preset or '', config.presets)}")
    return preset


async def _read_line(name: str) -> str | None:
    if sys.stdin.isatty():
        print(f"{name}: ", end="", flush=True)
    # Unbuffered: after a Ctrl-C, a thread left holding the buffer's lock would abort Python.
    raw = io.FileIO(sys.stdin.fileno(), closefd=False)
    line = await trio.to_thread.run_sync(raw.readline, abandon_on_cancel=True)
    return line.decode(sys.stdin.encoding, "replace").strip() if line else None


async def _show_turn(frames: AsyncIterator[events.Frame]) -> None:
    while True:
        with progress("The agent is working"):
            frame = await anext(frames)
        match frame:
            case events.ReplyEvent(reply=reply) if reply.state == "sent":
                for line in reply.text.splitlines():
                    say(("Agent: ", "bold magenta"), line)
            case events.LogEvent(entries=entries):
                for note in (note for entry in entries for note in _notes(entry)):
                    say((f"  ({note})", "dim"))
                if any(entry.kind == "end" for entry in entries):
                    return
            case events.CustomerEvent(raised=flag) if flag in _WITHOUT_A_TURN:
                return


def _notes(logged: LogEntry) -> list[str]:
    """The agent's private side, which a real customer would not see."""
    entry = logged.entry
    if logged.kind == "assistant":
        calls = [call for call in entry.get("calls", ()) if call["name"] != "im_send_message"]
        notes = [f"calls {call['name']} {call['arguments']}" for call in calls]
        return [f"writes: {entry['text']}", *notes] if entry.get("text") else notes
    if logged.kind == "tool" and not entry.get("result"):
        return [f"{'failed' if entry.get('failed') else 'gets'}: {entry['text'][:300]}"]
    return []


async def _show_flags(runtime: Runtime) -> set[str]:
    customer = await runtime.customer_get(account=_ACCOUNT, conversation=_CUSTOMER)
    for flag, reason in customer.reasons.items():
        say((f"  Flagged {flag}: ", "bold red"), reason)
    if customer.flags:
        say(("  (a person would step in here; resolved, so that you can go on)", "dim"))
        await runtime.handling_resolve(account=_ACCOUNT, conversation=_CUSTOMER)
    return set(customer.flags)
