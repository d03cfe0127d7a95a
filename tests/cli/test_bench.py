"""`trilogue bench` checks its replies, and leaves nothing behind however it ends."""

import functools
import json
import signal
import sys

import pytest
import structlog.testing
import trio

from tests.cli.support import until
from trilogue import TrilogueError
from trilogue.cli import bench
from trilogue.cli.plot import histogram
from trilogue.stress.workload import Model


@pytest.fixture(autouse=True)
def quiet():
    with structlog.testing.capture_logs():
        yield


async def test_it_shows_a_row_and_a_plot_for_each_load(tmp_path, capsys):
    assert await bench.run(tmp_path, [3, 1], messages=2, runs=2, as_json=False) == 0

    shown = capsys.readouterr().out
    assert [line.split()[0] for line in shown.splitlines()[:3]] == ["CONVERSATIONS", "1", "3"]
    assert shown.count("Time to the reply") == 2
    assert "█" in shown
    assert "All 16 replies were right" in shown
    assert list(tmp_path.iterdir()) == []


async def test_json_has_the_medians_and_the_disks_sync(tmp_path, capsys):
    await bench.run(tmp_path, [2], messages=1, runs=3, as_json=True)

    summary = json.loads(capsys.readouterr().out)
    [load] = summary["loads"]
    assert load["turns_per_s"] == sorted(load["runs"])[1]
    assert (load["conversations"], summary["replies_checked"]) == (2, 6)
    assert summary["sync_ms"] > 0


async def test_a_wrong_reply_gives_no_figures(tmp_path, monkeypatch):
    async def mistaken(self, text):
        return "Something else"

    monkeypatch.setattr(Model, "answer", mistaken)
    with pytest.raises(TrilogueError, match="No figures: A reply is 'Something else'"):
        await bench.run(tmp_path, [1], messages=1, runs=1, as_json=True)
    assert list(tmp_path.iterdir()) == []


async def test_it_gives_up_when_no_reply_comes(tmp_path, monkeypatch):
    async def silent(self, text):
        return ""

    monkeypatch.setattr(Model, "answer", silent)
    monkeypatch.setattr(bench, "_LONGEST_SILENCE", 0)
    with pytest.raises(TrilogueError, match="No reply came"):
        await bench.run(tmp_path, [1], messages=1, runs=1, as_json=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_in_mid_run_leaves_nothing(tmp_path, number):
    command = [sys.executable, "-m", "trilogue", "bench", "--conversations=50", "--messages=9999"]
    async with trio.open_nursery() as nursery:
        run = functools.partial(trio.run_process, command, cwd=tmp_path, check=False)
        process = await nursery.start(run)
        await until(lambda: any(tmp_path.glob("*/*/data/trilogue.sqlite-wal")))
        process.send_signal(number)

    assert process.returncode == 128 + number
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("flag", ["--conversations=0", "--messages=10001", "--runs=0"])
async def test_a_size_out_of_range_is_refused(cli, flag):
    assert (await cli("bench", flag)).status == 2


async def test_a_missing_folder_is_named(cli):
    assert "nowhere is not a folder" in (await cli("bench --folder nowhere")).err


@pytest.mark.parametrize("values", [[5.0], [1, 1, 1, 2, 3, 1000], [1, 1.001]])
def test_the_plot_counts_every_value_under_its_edge(values):
    bars = histogram(values)

    assert sum(count for _, count in bars) == len(values)
    assert bars[-1][1] > 0
    assert bars[-1][0] >= max(values) * 0.999
