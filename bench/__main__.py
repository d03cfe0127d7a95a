"""Measure Trilogue, alone or against LangGraph and the OpenAI Agents SDK."""

import argparse
import functools
import importlib
import json
import logging
import sys
import tempfile
from pathlib import Path

import structlog
import trio

from trilogue.stress.disk import sync_ms

from . import page
from .job import Job
from .report import LATENCY, MEMORY, TURNS, Benchmark, show, summarize
from .runner import PEERS, ROOT, TRILOGUE, Failed, Runner, install_peers

# Each command's summary, its runs, and its sizes with their defaults.
_WITH_PEERS = {
    "turns": ("turns a second, many at once", 3, {"conversations": 1000, "messages": 5}),
    # It stays short, so that the figure is a turn's cost and not a long history's.
    "latency": ("time to the reply, in one conversation alone", 5, {"messages": 20}),
    "memory": ("memory for each conversation in mid-turn (Linux)", 1, {"conversations": 10_000}),
}
# Each of these is a module with `measure(folder, runs, **sizes)` and `show(summary)`.
_ALONE = {
    "slow-sync": ("turns with a 4 ms sync (Linux, cc)", 5, {"conversations": 1000, "messages": 5}),
    "long-chat": ("a turn late in a long conversation", 200, {"messages": 10_000, "window": 8000}),
    "scale": ("a large store and a small one", 5, {"conversations": 100_000, "baseline": 1000}),
    "events": ("subscribers, beside a stalled one", 25, {"subscribers": 1000, "messages": 1}),
    "webhooks": ("signed webhooks, against an empty handler", 5, {"pushes": 5000}),
    "http-turns": ("turns over HTTP, against a script", 5, {"conversations": 500, "messages": 5}),
    "tools": ("MCP calls, against an empty tool, and the deferred list", 5, {"calls": 2000}),
    "children": ("children report to their parents, across a SIGKILL", 1, {"children": 1000}),
    "instances": ("simulations, against real turns", 3, {"instances": 1000, "messages": 5}),
    "interfaces": ("each feature through each interface, at two sizes", 5, {}),
}


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of 1 or more, got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    everything = {"all": ("turns at 100 and 1,000 conversations, latency and memory", None, {})}
    for name, (summary, runs, sizes) in (_WITH_PEERS | everything | _ALONE).items():
        add = commands.add_parser(name, help=summary, description=summary).add_argument
        for size, default in (sizes | {"runs": runs}).items():
            add(
                f"--{size}", type=_positive, default=default, help=f"default: {default or 'varies'}"
            )
        add("--json", action="store_true", help="print one JSON line per benchmark")
        if name not in _ALONE:
            add("--peers", action="store_true", help="add the peers, installed in .venv-peers")
            add("--timeout", type=_positive, default=300, help="seconds per run (default: 300)")
    add = commands.choices["interfaces"].add_argument
    add("--only", default="", metavar="REGEX", help="the rows to measure (default: all)")
    add = commands.add_parser("page", help="take the figures of docs/speed.md anew").add_argument
    add("names", nargs="*", help="the benchmarks to run (default: all)")
    for command in commands.choices.values():
        command.add_argument(
            "--folder",
            type=Path,
            default=ROOT / "build",
            help="where the databases go, and so which disk is measured (default: build)",
        )
    return parser


def _plan(command: str, **given: int) -> list[tuple[Benchmark, Job]]:
    if command == "all":
        few = _plan("turns", conversations=100)
        return few + _plan("turns") + _plan("latency") + _plan("memory")
    sizes = {"conversations": 1} | _WITH_PEERS[command][2] | given
    benchmark = {"turns": TURNS, "latency": LATENCY, "memory": MEMORY}[command]
    return [(benchmark, Job("memory" if benchmark is MEMORY else "turns", **sizes))]


def _compare(
    command: str,
    folder: Path,
    as_json: bool,
    peers: bool,
    timeout: int,
    runs: int | None,
    **sizes: int,
) -> None:
    runner = Runner([TRILOGUE, *PEERS] if peers else [TRILOGUE], folder, timeout)
    if peers:
        install_peers()
    for benchmark, job in _plan(command, **sizes):
        disk_ms = sync_ms(folder)
        results = runner.compare(job, runs or _WITH_PEERS[benchmark.name][1])
        summary = summarize(benchmark, results, disk_ms)
        if as_json:
            print(json.dumps(summary), flush=True)
        else:
            show(benchmark, summary)


def _run_alone(command: str, folder: Path, as_json: bool, **settings: object) -> None:
    benchmark = importlib.import_module(f".{command.replace('-', '_')}", __package__)
    structlog.configure(
        wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    with tempfile.TemporaryDirectory(prefix="bench-", dir=folder) as own:
        summary = trio.run(functools.partial(benchmark.measure, Path(own), **settings))
    if as_json:
        print(json.dumps(summary))
    else:
        benchmark.show(summary)


def main() -> None:
    options = vars(_parser().parse_args())
    command, folder = options.pop("command"), options.pop("folder").resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if command == "page":
            page.refresh(page.PAGE, options["names"], folder)
        else:
            run = _run_alone if command in _ALONE else _compare
            run(command, folder, options.pop("json"), **options)
    except (Failed, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
