"""The benchmarks run, and refuse wrong work. Nothing here depends on how fast they are."""

import json
import shutil
import subprocess
import sys
import time

import pytest
import structlog
import trio

from bench import (
    events,
    http_turns,
    interfaces,
    long_chat,
    page,
    scale,
    slow_sync,
    stores,
    webhooks,
)
from bench.__main__ import main
from bench.bare_bot import BareBot
from bench.interfaces import operations
from bench.interfaces.gaps import gaps
from bench.interfaces.shop import open_shop
from bench.interfaces.ways import open_ways
from bench.job import Job
from bench.memory import hold_turns
from bench.ours import measure
from bench.report import LATENCY, MEMORY, TURNS, show, summarize
from bench.runner import PEERS, ROOT, TRILOGUE, Failed, Series
from trilogue.stress.ours import open_trilogue
from trilogue.stress.turns import run_turns
from trilogue.stress.workload import Model, WrongResult, answer, message, transcript


@pytest.fixture
async def deadline():
    with trio.fail_after(30):
        yield


def test_the_command_prints_turns_per_second_last(tmp_path):
    command = ["turns", "--conversations", "3", "--messages", "2", "--runs", "1", "--json"]
    output = subprocess.check_output(
        [sys.executable, "-m", "bench", *command, "--timeout", "30", "--folder", tmp_path], cwd=ROOT
    )

    summary = json.loads(output.splitlines()[-1])
    assert (summary["conversations"], summary["messages"]) == (3, 2)
    assert summary["turns_per_s"] > 0
    assert summary["commits_per_turn"] > 0
    assert "peers" not in summary
    assert list(tmp_path.iterdir()) == []


def test_scale_compares_two_stores_and_watches_each_search(tmp_path):
    command = ["scale", "--conversations", "60", "--baseline", "50", "--runs", "1", "--json"]
    output = subprocess.check_output(
        [sys.executable, "-m", "bench", *command, "--folder", tmp_path], cwd=ROOT, timeout=60
    )

    summary = json.loads(output.splitlines()[-1])
    assert {"start-up", "page of customers", "page of history"} <= summary["times"].keys()
    assert sum(name.startswith("search") for name in summary["long_work"]) == 6
    assert list(tmp_path.iterdir()) == []


def test_events_reach_each_subscriber_beside_a_stalled_one(tmp_path, monkeypatch, capsys):
    command = ["events", "--subscribers", "3", "--messages", "2", "--runs", "1"]
    monkeypatch.setattr(sys, "argv", ["bench", *command, "--folder", str(tmp_path)])
    monkeypatch.setattr(events, "SETTLE", 0)
    monkeypatch.setattr(structlog, "configure", lambda **settings: None)  # It would outlast us.

    main()

    assert "Events: 3 subscribers" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == []


async def test_a_filled_store_has_ten_messages_for_each_conversation(deadline, tmp_path):
    await stores.fill(tmp_path, conversations=20)

    async with stores.open_store(tmp_path) as runtime:
        customers = (await runtime.customer_list(account=stores.ACCOUNT)).items
    assert (len(customers), sum(customer.unread for customer in customers)) == (20, 200)
    assert customers[-1].conversation == stores.LONG


async def test_each_feature_passes_its_check_and_a_wrong_answer_fails(tmp_path, monkeypatch):
    [importing] = (case for case in interfaces.CASES if "history_import" in case.name)
    async with open_shop(tmp_path, scale=1) as shop, open_ways(shop) as ways:
        for case in interfaces.CASES:
            for way in case.timers.keys() & {"Python", "HTTP", "websocket", "MCP"}:
                assert await case.timers[way](shop, ways[way], case.usual) > 0

        monkeypatch.setattr(operations, "history_file", lambda lines: stores.history_file(1))
        for way in "Python", "CLI --json":
            with pytest.raises(WrongResult, match="history_import"):
                await importing.timers[way](shop, ways[way], 2)


def test_a_gap_is_growth_beyond_the_job_or_a_cost_far_above_pythons():
    times = {
        "linear": {"Python": (5, 50), "CLI": (400, 600)},
        "quadratic": {"Python": (5, 500)},
        "a page": {"Python": (5, 50)},
        "a table": {"Python": (1, 10), "CLI": (500, 1500)},
    }

    assert list(gaps(times, {name: name != "a page" for name in times})) == [
        ("quadratic", "Python", "grows faster than the job"),
        ("a page", "Python", "grows faster than the job"),
        ("a table", "CLI", "much slower than Python"),
    ]


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
async def test_the_slow_disk_delays_every_commit(tmp_path):
    summary = await slow_sync.measure(tmp_path, conversations=1, messages=3, runs=1)

    assert summary["slow"]["median_ms"] >= 2 * slow_sync.DELAY_MS  # A reply follows two commits.
    assert summary["ratio"] == summary["slow"]["turns_per_s"] / summary["usual"]["turns_per_s"]


async def test_a_long_conversation_is_timed_with_its_actor_live_and_woken(deadline, tmp_path):
    summary = await long_chat.measure(tmp_path, messages=100, window=3000, runs=2)

    assert (summary["short_messages"], summary["messages"]) == (60, 100)
    assert summary["actors"].keys() == {"live", "woken"}


def test_the_page_takes_new_figures_and_keeps_the_rest(tmp_path):
    kept = "Intro\n<!-- bench memory -->\nOld\n<!-- end -->\nMethod\n"
    failing = "<!-- bench scale --baseline 1 -->\nOld\n<!-- end -->\n"
    file = tmp_path / "speed.md"
    file.write_text(f"{kept}{failing}<!-- bench latency --runs 1 -->\nStale\n<!-- end -->\n")

    with pytest.raises(Failed, match="old figures: scale"):
        page.refresh(file, ["scale", "latency"], tmp_path)

    assert file.read_text().startswith(kept + failing)
    assert "| Trilogue |" in file.read_text()
    assert "Stale" not in file.read_text()


async def test_work_that_keeps_the_loop_shows_as_a_stall():
    async def block():
        time.sleep(0.02)  # noqa: ASYNC251

    assert (await scale.watch(block, runs=1))["stall_ms"] >= 20


@pytest.mark.parametrize(
    "wrong",
    [message("chat-0", 0), message("chat-1", 1)],
    ids=["an earlier message", "another conversation"],
)
async def test_a_reply_to_the_wrong_message_fails_the_run(deadline, tmp_path, wrong):
    class Confused(Model):
        async def answer(self, text):
            return answer(wrong if text == message("chat-0", 1) else text)

    with pytest.RaisesGroup(pytest.RaisesExc(WrongResult, match="A reply"), flatten_subgroups=True):
        await measure(Job("turns", conversations=2, messages=2), tmp_path, Confused())


async def test_a_store_that_lacks_a_turn_fails_the_run(deadline, tmp_path):
    async with open_trilogue(tmp_path, Model(), messages=1) as contender:
        await run_turns(contender, conversations=1, messages=1)

        with pytest.raises(WrongResult, match="history of chat-0"):
            await contender.check_stored("chat-0", transcript("chat-0", 2))


async def test_the_clock_runs_until_the_last_reply_is_settled(deadline, tmp_path):
    platform_answers, stopped = trio.Event(), trio.Event()
    async with open_trilogue(tmp_path, Model(), messages=1) as contender:
        deliver = contender.chat.send

        async def send(outgoing, authorize):
            outcome = await deliver(outgoing, authorize)
            await platform_answers.wait()
            return outcome

        async def stop_clock():
            await contender.settled_at(["ann"])
            stopped.set()

        contender.chat.send = send
        assert await contender.ask("ann", "Hello") == answer("Hello")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(stop_clock)
            for _ in range(100):
                await trio.lowlevel.checkpoint()
            assert not stopped.is_set()
            platform_answers.set()


@pytest.mark.skipif(sys.platform != "linux", reason="resident memory is read from /proc")
async def test_memory_is_measured_with_every_conversation_inside_the_model(deadline, tmp_path):
    model = Model()
    async with open_trilogue(tmp_path, model, messages=1) as contender:
        figures = await hold_turns(contender, model, conversations=5)

    assert model.held == 5
    assert figures["baseline_mb"] > 0


@pytest.mark.parametrize(
    ("benchmark", "ours", "best_peer", "ratio", "verdict"),
    [
        (TURNS, 6000, "OpenAI Agents", 15, "Met"),
        (TURNS, 4000, "OpenAI Agents", 10, "MISSED"),
        (LATENCY, 150, "LangGraph", 0.75, "Met"),
        (LATENCY, 200, "LangGraph", 1, "MISSED"),
        (MEMORY, 100, "LangGraph", 0.5, "Met"),
        (MEMORY, 150, "LangGraph", 0.75, "MISSED"),
    ],
)
def test_the_median_is_held_against_the_best_peer(
    capsys, benchmark, ours, best_peer, ratio, verdict
):
    def series(entrant, median):
        runs = [dict.fromkeys(benchmark.columns, figure) for figure in (median * 9, 1, median)]
        return Series(entrant, Job("turns", 1), runs)

    results = [series(TRILOGUE, ours), series(PEERS[0], 200), series(PEERS[1], 400)]
    summary = summarize(benchmark, results, sync_ms=1)
    show(benchmark, summary)

    assert (summary["best_peer"], summary["ratio"]) == (best_peer, ratio)
    assert verdict in capsys.readouterr().out


@pytest.mark.parametrize(
    ("benchmark", "sizes"), [(webhooks, [20]), (http_turns, [3, 2])], ids=["webhooks", "http-turns"]
)
async def test_a_duel_gives_both_rates_and_their_ratio(tmp_path, capsys, benchmark, sizes):
    summary = await benchmark.measure(tmp_path, *sizes, runs=1)
    benchmark.show(summary)

    assert summary["ratio"] == summary["trilogue"]["per_s"] / summary["baseline"]["per_s"] > 0
    assert "at least 70%" in capsys.readouterr().out


async def test_a_refused_push_gives_no_figure(tmp_path, monkeypatch):
    monkeypatch.setattr(webhooks, "SECRET", "another")
    with pytest.raises(Failed, match="401"):
        await webhooks.measure(tmp_path, pushes=5, runs=1)


async def test_a_wrong_reply_over_http_gives_no_figure(tmp_path, monkeypatch):
    post = BareBot._post

    async def garbling(self, base, path, body):
        return await post(self, base, path, body | {"text": "Something else"})

    monkeypatch.setattr(BareBot, "_post", garbling)
    with pytest.raises(Failed, match="Something else"):
        await http_turns.measure(tmp_path, conversations=1, messages=1, runs=1)
