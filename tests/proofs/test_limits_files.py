"""The limits of files, lines, answers and frames, in a process whose memory and time are capped."""

import contextlib
import functools
import resource
import subprocess
import sys
from pathlib import Path

import pytest
import trio
import trio.testing
import trio_websocket
from starlette.responses import Response, StreamingResponse

from tests.fakes.server import serve
from tests.harnesses.support import until
from trilogue.agents.acp.launch import _LONGEST_LINE
from trilogue.agents.workspace import WorkspaceFolder
from trilogue.cli import config
from trilogue.domain.errors import TrilogueError
from trilogue.simulation.scenarios import reading
from trilogue.transports.http import HttpClient
from trilogue.transports.processes import LIMIT, Pipe
from trilogue.transports.protocol import TooLarge, TransportError
from trilogue.transports.sockets import open_socket

MIB = 2**20
STEP = '[[steps]]\ncustomer = "Hi"\nexpect.says = "Hello"\n'


def refused(read, given, cause):
    with pytest.raises(TrilogueError, match=cause):
        read(given)


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def enlarged(path):
    """To more than the process could hold. The file is sparse."""
    with path.open("ab") as file:
        file.truncate(2**31)
    return path


def try_toml(folder):
    file = folder / "file.toml"
    for load, text in ((config.load, ""), (reading.load, STEP)):
        assert load(written(file, text.ljust(MIB, "#"))).path == file
        refused(load, written(file, text.ljust(MIB + 1, "#")), "larger than 1 MiB")
        refused(load, enlarged(file), "larger than 1 MiB")
        refused(load, written(file, "x = " + "[" * 500_000), "nested too deeply")
        refused(load, written(file, "x." * 99 + "x = 1"), "Unknown key")
        refused(load, written(file, "x." * 500_000 + "x = 1"), "nested too deeply")
    assert len(reading.load(written(file, STEP * 200)).steps) == 200
    refused(reading.load, written(file, STEP * 201), "more than 200")
    members = [f'members.m{number} = "M"\n' for number in range(101)]
    assert len(reading.load(written(file, "".join(members[1:]) + STEP)).members) == 100
    refused(reading.load, written(file, "".join(members) + STEP), "'members'")


def try_a_run(folder):
    for number in range(1000):
        written(folder / f"{number}.toml", STEP)
    assert len(reading.scenario_files(folder)) == 1000
    written(folder / "more.toml", STEP)
    refused(reading.scenario_files, folder, "more than 1,000")


def try_workspaces(folder):
    def prompt(name):
        return trio.run(WorkspaceFolder(folder / name, threads=False).lease).prompt

    for name, count, size, cause in (("many", 2000, 1, "2000 files"), ("large", 16, MIB, "16 MB")):
        for number in range(count):
            written(folder / name / f"{number}.txt", "x" * size)
        assert "# Files" in prompt(name)
        written(folder / name / "more.txt", "x")
        refused(prompt, name, cause)
    enlarged(written(folder / "one" / "huge.txt", "x"))
    written(folder / "one" / "agents.md", "x" * 100_000)
    assert "not read them" in prompt("one")
    written(folder / "one" / "agents.md", "x" * 100_001)
    refused(prompt, "one", "longer than 100,000")


async def try_lines():
    class Output(trio.abc.ReceiveStream):
        def __init__(self, *sizes):
            block = bytes(2**16)
            lines = ([block] * (size >> 16) + [bytes(size % 2**16) + b"\n"] for size in sizes)
            self.chunks = (chunk for line in lines for chunk in line)

        async def receive_some(self, max_bytes=None):
            return next(self.chunks, b"")

        async def aclose(self):
            pass

    for limit in (LIMIT, _LONGEST_LINE):
        pipe = Pipe(Output(limit, limit + 1, 2**30 + MIB, 1), limit)
        assert [len(line) async for lines in pipe for line in lines] == [limit, 1]


async def try_answers():
    async def blocks(count):
        for _ in range(count):
            yield bytes(MIB)

    async def answer(scope, receive, send):
        await StreamingResponse(blocks(int(scope["path"][1:])))(scope, receive, send)

    async with serve(answer) as url, contextlib.aclosing(HttpClient()) as http:
        assert len((await http.request("GET", f"{url}/32", timeout=120)).body) == 32 * MIB
        for megabytes in (33, 2000):
            with pytest.raises(TooLarge):
                await http.request("GET", f"{url}/{megabytes}", timeout=120)


async def try_requests_at_once():
    arrived, answering = [], trio.Event()

    async def answer(*request):
        arrived.append(answering.is_set())
        await answering.wait()
        await Response()(*request)

    async with serve(answer) as url, contextlib.aclosing(HttpClient()) as http:  # noqa: SIM117
        async with trio.open_nursery() as nursery:
            for _ in range(257):
                nursery.start_soon(functools.partial(http.request, "GET", url, timeout=120))
            await until(lambda: len(arrived) >= 256)
            await trio.testing.wait_all_tasks_blocked(0.1)
            answering.set()
    assert arrived == [False] * 256 + [True]


async def try_frames():
    async def push(request):
        link = await request.accept()
        with contextlib.suppress(trio_websocket.ConnectionClosed):
            await link.send_message("1".ljust(4 * MIB))
            await link.get_message()
            await link.send_message("2".ljust(4 * MIB + 1))
            await link.get_message()

    async with trio.open_nursery() as nursery:
        listen = functools.partial(trio_websocket.serve_websocket, push, "127.0.0.1", 0, None)
        url = f"http://127.0.0.1:{(await nursery.start(listen)).port}"
        with pytest.raises(TransportError, match="websocket"):  # noqa: PT012
            async with open_socket(url, hosts=[url]) as socket:
                first = await socket.receive()
                await socket.send("more")
                await socket.receive()
        assert first.value == 1
        nursery.cancel_scope.cancel()


@pytest.mark.skipif(sys.platform != "linux", reason="The caps are Linux's")
def test_the_limits_of_files_and_lines(tmp_path):
    command = [sys.executable, "-m", "tests.proofs.test_limits_files", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=300)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    try_toml(Path(sys.argv[1]))
    try_workspaces(Path(sys.argv[1]))
    try_a_run(Path(sys.argv[1], "run"))
    for attempt in (try_lines, try_answers, try_requests_at_once, try_frames):
        trio.run(attempt)
