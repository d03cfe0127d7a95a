"""Child processes: what they get, what is read of them, and that none is left behind."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from tests.transports.support import until
from trilogue.transports.processes import LIMIT, NotStarted, open_child, run_command

# A launcher and the program that it starts. Both ignore SIGTERM, and each prints its id.
STUBBORN = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.fork()
os.write(1, b"%d\\n" % os.getpid())
time.sleep(100)
"""


def python(code):
    return [sys.executable, "-IS", "-c", code]


def is_alive(pid):
    try:
        os.kill(pid, 0)
        # An orphan stays a zombie until init gets round to it.
        return sys.platform != "linux" or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return False


async def test_a_command_gives_its_status_and_output_however_much_it_complains():
    code = "import sys; sys.stderr.write('x' * 500_000); print(repr(sys.stdin.read())); sys.exit(4)"
    finished = await run_command(python(code), {}, 30)
    assert (finished.status, finished.output) == (4, b"''\n")


async def test_endless_output_is_cut_off():
    finished = await run_command(python("while True: print('x' * 9999)"), {}, 30)
    assert finished.status is None
    assert LIMIT < len(finished.output) < 2 * LIMIT


async def test_a_missing_program_is_named_without_its_path(tmp_path):
    with pytest.raises(NotStarted, match=r"^absent could not be started") as raised:
        await run_command([str(tmp_path / "absent")], {}, 30)
    assert raised.value.missing


async def test_an_overlong_line_costs_only_itself():
    code = f"print('a'); print('x' * {3 * LIMIT}); print('y' * {LIMIT}); print('b', end='')"
    async with open_child(python(code), {}) as child:
        lines = [line async for batch in child.stdout for line in batch]
    assert lines == [b"a", b"y" * LIMIT, b"b"]


async def test_cancelling_kills_a_whole_group_that_ignores_sigterm():
    pids = []
    with trio.CancelScope() as scope:
        async with open_child(python(STUBBORN), {}, grace=0) as child:
            async for lines in child.stdout:
                pids += map(int, lines)
                if len(pids) == 2:
                    scope.cancel()
    assert len(pids) == 2
    await until(lambda: not any(map(is_alive, pids)))


async def test_nothing_outlives_a_host_that_is_killed():
    host = f"""
import trio
from trilogue.transports.processes import open_child

async def main():
    async with open_child({python(STUBBORN)!r}, {{}}, grace=0) as child:
        async for lines in child.stdout:
            print(*map(int, lines), flush=True)

trio.run(main)
"""
    async with trio.open_nursery() as nursery:
        run = functools.partial(trio.run_process, stdout=subprocess.PIPE, check=False)
        process = await nursery.start(run, [sys.executable, "-c", host])
        pids = []
        while len(pids) < 2:
            printed = await process.stdout.receive_some()
            assert printed
            pids += map(int, printed.split())
        assert all(map(is_alive, pids))
        process.kill()
    await process.stdout.aclose()
    await until(lambda: not any(map(is_alive, pids)))
