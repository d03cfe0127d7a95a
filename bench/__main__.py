"""Measure Trilogue, alone or against LangGraph and the OpenAI Agents SDK."""

import argparse
import functools
import json
import logging
import sys
import tempfile
from pathlib import Path

import structlog
import trio

from . import children, events, http_turns, instances, interfaces, scale, tools, webhooks
from .job import Job
from .report import LATENCY, MEMORY, TURNS, Benchmark, show, summarize
from .runner import PEERS, ROOT, TRILOGUE, Failed, Runner, install_peers

# One conversation stays short, so that the figure is a turn's cost and not a long history's.
_LATENCY_JOB = Job("turns", conversations=1, messages=20)
_TURNS_JOB = Job("turns", conversations=1000, messages=5)
_MEMORY_JOB = Job("memory", conversations=10_000)
_RUNS = {"turns": 3, "latency": 5, "memory": 1, "scale": 5, "interfaces": 5, "events": 25}
_RUNS |= {"webhooks": 5, "http-turns": 5, "tools": 5, "children": 1}
_RUNS |= {"instances": 3}
_ALONE = {"instances": instances}
_ALONE |= {"scale": scale, "interfaces": interfaces, "events": events}
_ALONE |= {"webhooks": webhooks, "http-turns": http_turns, "tools": tools, "children": children}
"""These have no peers, and run in this process."""
_STORE_SIZES = ("conversations", "baseline")
_SIZES = (*_STORE_SIZES, "instances", "subscribers", "messages", "pushes", "calls", "children")
_FEWEST_STORED = 50


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of 1 or more, got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, summary: str, **sizes: int) -> None:
        command = commands.add_parser(name, help=summary, description=summary)
        add = command.add_argument
        for size, default in sizes.items():
            add(f"--{size}", type=_positive, default=default, help="default: %(default)s")
        add("--json", action="store_true", help="print one JSON line per benchmark")
        add("--runs", type=_positive, help=f"per contender (default: {_RUNS.get(name, 'varies')})")
        if name not in _ALONE:
            add("--peers", action="store_true", help="add the peers, installed in .venv-peers")
            add("--timeout", type=_positive, default=300, help="seconds per run (default: 300)")
        add(
            "--folder",
            type=Path,
            default=ROOT / "build",
            help="where the databases go, and so which disk is measured (default: build)",
        )

    add_command(
        "turns",
        "turns per second, with many conversations at once",
        conversations=_TURNS_JOB.conversations,
        messages=_TURNS_JOB.messages,
    )
    add_command(
        "latency", "time to the reply, in one conversation alone", messages=_LATENCY_JOB.messages
    )
    add_command(
        "memory",
        "resident memory per conversation in mid-turn (Linux only)",
        conversations=_MEMORY_JOB.conversations,
    )
    add_command("all", "turns at 100 and 1,000 conversations, latency and memory")
    add_command(
        "scale",
        "pages, start-up and searches in a large store, against a small one",
        conversations=100_000,
        baseline=1000,
    )
    add_command(
        "interfaces", "the main operations through Python, HTTP and the CLI", conversations=1000
    )
    add_command(
        "events",
        "websocket subscribers, with and without one that never reads",
        subscribers=1000,
        messages=1,
    )
    add_command("webhooks", "signed webhooks, against an empty handler", pushes=5000)
    add_command(
        "http-turns", "whole turns over HTTP, against a bare script", conversations=500, messages=5
    )
    add_command("tools", "MCP tool calls, against an empty tool, and the deferred list", calls=2000)
    add_command("children", "children report to their parents, across a SIGKILL", children=1000)
    add_command("instances", "simulations at once, against real turns", instances=1000, messages=5)
    return parser


def _plan(options: argparse.Namespace) -> list[tuple[Benchmark, Job]]:
    match options.command:
        case "turns":
            return [(TURNS, Job("turns", options.conversations, options.messages))]
        case "latency":
            return [(LATENCY, Job("turns", 1, options.messages))]
        case "memory":
            return [(MEMORY, Job("memory", options.conversations))]
        case _:
            return [
                (TURNS, Job("turns", 100, _TURNS_JOB.messages)),
                (TURNS, _TURNS_JOB),
                (LATENCY, _LATENCY_JOB),
                (MEMORY, _MEMORY_JOB),
            ]


def _compare(options: argparse.Namespace) -> None:
    entrants = [TRILOGUE, *PEERS] if options.peers else [TRILOGUE]
    runner = Runner(entrants, options.folder.resolve(), options.timeout)
    if options.peers:
        install_peers()
    for benchmark, job in _plan(options):
        sync_ms = runner.sync_ms()
        results = runner.compare(job, options.runs or _RUNS[benchmark.name])
        summary = summarize(benchmark, results, sync_ms)
        if options.json:
            print(json.dumps(summary), flush=True)
        else:
            show(benchmark, summary)


def _run_alone(options: argparse.Namespace) -> None:
    benchmark, runs = _ALONE[options.command], options.runs or _RUNS[options.command]
    sizes = {key: size for key, size in vars(options).items() if key in _SIZES}
    if any(sizes[key] < _FEWEST_STORED for key in _STORE_SIZES if key in sizes):
        raise Failed(f"A store needs at least {_FEWEST_STORED} conversations to fill a page.")
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    with tempfile.TemporaryDirectory(prefix="bench-", dir=options.folder) as folder:
        summary = trio.run(functools.partial(benchmark.measure, Path(folder), runs=runs, **sizes))
    if options.json:
        print(json.dumps(summary))
    else:
        benchmark.show(summary)


def main() -> None:
    options = _parser().parse_args()
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
        (_run_alone if options.command in _ALONE else _compare)(options)
    except (Failed, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
