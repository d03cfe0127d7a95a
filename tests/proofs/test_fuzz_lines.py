"""History files and ACP frames: a line is used or refused, and costs no other line."""

import contextlib
import json
import types
from pathlib import Path

import msgspec
import trio

from tests.proofs.fuzzing import mutation
from tests.proofs.fuzzing.platforms import EVENTS
from tests.runtime.conftest import logs, rig  # noqa: F401
from trilogue.agents.acp import wire
from trilogue.agents.acp.background import Tasks
from trilogue.agents.acp.rpc import Peer, Refused
from trilogue.agents.acp.transcript import Transcript
from trilogue.domain import history_lines, labels
from trilogue.domain.errors import Code, TrilogueError

LINES = (Path(__file__).parent / "saved/history.jsonl").read_text("utf-8").splitlines()
ROWS = list(map(json.loads, LINES))


def parsed(text):
    return [m for chunk in history_lines.chunks(text) for m in history_lines.parse(chunk)]


def fuzzed_lines(name, count):
    for chance in mutation.cases(name, count):
        line = mutation.on_the_wire(chance, mutation.mutated(chance, ROWS))
        yield line.decode(errors="replace")


def test_a_history_line_is_named_as_bad_or_survives_an_export():
    refusals = []
    for line in fuzzed_lines("history lines", 2000):
        try:
            messages = parsed(f"{LINES[0]}\n{line}\n{LINES[1]}")
        except TrilogueError as error:
            refusals.append((error.code, error.message.encode()[:7]))
            continue
        exported = list(map(history_lines.line_of, messages))
        assert list(map(history_lines.line_of, parsed("\n".join(exported)))) == exported
        msgspec.json.encode([messages, list(map(labels.render, messages))])
    assert set(refusals) == {(Code.JSONL_INVALID, b"Line 2:")}


def test_a_history_line_cannot_have_an_endless_id():
    line = json.dumps(ROWS[0] | {"externalMessageId": "x" * 100_000})
    assert len(parsed(line)[0].id) <= 256


async def test_history_that_parses_can_be_stored(rig):  # noqa: F811
    async with rig.run():
        for number, line in enumerate(fuzzed_lines("history imports", 200)):
            try:
                expected = [message.text for message in parsed(line)]
            except TrilogueError:
                continue
            if expected:
                await rig.call("history_import", f"chat{number}", lines=line)
                assert [each.text for each in await rig.history(f"chat{number}")] == expected


async def transcript_of(lines):
    """What is logged of a prompt, which has the id 1, to a harness that prints these lines."""
    transcript, tasks = Transcript(str, lambda call: False), Tasks()

    def notice(method, params):
        update = msgspec.convert(params, wire.Notification).update
        transcript.note(update)
        tasks.note(update, True)

    async def permit(params):
        return transcript.arguments(msgspec.convert(params, wire.Asking).tool_call)

    async def printed():
        yield lines
        await trio.lowlevel.checkpoint()
        peer.close()

    async def accept(*_):
        pass

    pipe = types.SimpleNamespace(discard=accept, send_all=accept)
    child = types.SimpleNamespace(
        stdout=printed(), stdin=pipe, stderr=pipe, wait=trio.sleep_forever
    )
    peer = Peer(notice, {"session/request_permission": permit})
    prompt = peer.start("session/prompt", {})
    await peer.run(child)
    with contextlib.suppress(Refused):
        transcript.end_text(await prompt.result(wire.Stopped))
    transcript.end()
    return transcript.take()


HELLO, STOPPED = (json.dumps(EVENTS["acp"][n]).encode() for n in (0, 4))


async def test_an_odd_acp_frame_costs_only_itself():
    for chance in mutation.cases("ACP frames", 400):
        odd = [mutation.on_the_wire(chance, mutation.mutated(chance, EVENTS["acp"])) for _ in "123"]
        entries = await transcript_of([*odd, HELLO, STOPPED])
        assert any(getattr(entry, "text", "").endswith("Hello") for entry in entries)
        msgspec.json.encode(entries)
        for usage in filter(None, (getattr(entry, "usage", None) for entry in entries)):
            assert 0 <= usage.input_tokens < 2**53  # SQLite sums them.
            assert 0 <= usage.output_tokens < 2**53


async def test_half_an_emoji_in_an_acp_frame_spoils_only_itself():
    [entry] = await transcript_of([HELLO.replace(b"Hello", rb"Hello \ud83d"), STOPPED])
    assert entry.text == "Hello ?"
