"""What the main operations cost through Python, HTTP and the CLI, for small and large requests."""

import functools
import itertools
import json
import os
import secrets
import statistics
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import msgspec
import trio

from trilogue.api import server
from trilogue.api.client import Client
from trilogue.api.http import asgi_app
from trilogue.stress.workload import check

from . import stores
from .report import print_table
from .runner import Failed
from .stores import ACCOUNT, LONG

Call = Callable[[str, Mapping[str, Any]], Awaitable[Any]]

_SMALL = 10


@dataclass(frozen=True)
class Case:
    operation: str
    size: str
    arguments: Mapping[str, Any]
    expected: Mapping[str, Any]
    """Some keys of the answer. For `items`, how many there are."""
    is_change: bool = False
    """Each call then gets a new conversation, so that none is a repeat."""


def cases(large: int) -> list[Case]:
    shop = {"account": ACCOUNT}
    long = shop | {"conversation": LONG}
    sized = {
        "customer_list": lambda n: (f"{n:,} rows", shop | {"limit": n}, {"items": n}),
        "history_list": lambda n: (f"{n:,} rows", long | {"limit": n}, {"items": n}),
        "manual_send": lambda n: (
            f"{n * 10:,} characters",
            shop | {"text": "Ten chars." * n},
            {"state": "sent"},
            True,
        ),
        "history_import": lambda n: (
            f"{n:,} lines",
            shop | {"lines": stores.history_file(n)},
            {"imported": n},
            True,
        ),
    }
    return [
        Case("account_list", "1 row", {}, {"items": 1}),
        Case("handling_set", "a pause", shop | {"paused": True}, {"paused": True}, True),
        *(Case(name, *of_size(n)) for name, of_size in sized.items() for n in (_SMALL, large)),
    ]


async def measure(folder: Path, conversations: int, runs: int) -> dict[str, Any]:
    """One runtime serves all three. It shares its process with the HTTP client."""
    await stores.fill(folder, conversations)
    token, done, times = secrets.token_urlsafe(), trio.Event(), {}
    names = (f"new-{number}" for number in itertools.count())
    with server.bind("127.0.0.1", 0) as listener:
        url = server.url_of(listener)
        async with (
            stores.open_store(folder) as runtime,
            trio.open_nursery() as nursery,
            Client(url, token) as client,
        ):
            app = asgi_app(runtime, token=token)
            nursery.start_soon(functools.partial(server.serve, app, listener, until=done.wait))
            cli = functools.partial(_run_command, url, token)
            ways = {"python_ms": runtime.call, "http_ms": client.call, "cli_ms": cli}
            for case in cases(large=min(conversations, 1000)):
                times[f"{case.operation}, {case.size}"] = {
                    way: statistics.median([await _time(call, case, names) for _ in range(runs)])
                    for way, call in ways.items()
                }
            done.set()
    return {"benchmark": "interfaces", "conversations": conversations, "times": times}


async def _time(call: Call, case: Case, names: Iterator[str]) -> float:
    arguments = {**case.arguments, **({"conversation": next(names)} if case.is_change else {})}
    started = perf_counter()
    answer = await call(case.operation, arguments)
    milliseconds = 1000 * (perf_counter() - started)
    answer = msgspec.to_builtins(answer)
    found = {key: len(answer[key]) if key == "items" else answer[key] for key in case.expected}
    check(f"The answer of {case.operation}", found, case.expected)
    return milliseconds


async def _run_command(url: str, token: str, operation: str, arguments: Mapping[str, Any]) -> Any:
    flags = [f"--{key}={value}" for key, value in arguments.items() if key != "lines"]
    file = ["-"] if "lines" in arguments else []
    command = [*operation.split("_"), *file, *flags, "--json", f"--url={url}"]
    process = await trio.run_process(
        [sys.executable, "-m", "trilogue", *command],
        stdin=arguments.get("lines", "").encode(),
        env=os.environ | {"TRILOGUE_TOKEN": token},
        capture_stdout=True,
        check=False,
    )
    if process.returncode:
        raise Failed(f"The command for {operation} failed.")
    return json.loads(process.stdout)


def show(summary: dict[str, Any]) -> None:
    print_table(
        "Interfaces: a store of {conversations:,} conversations".format_map(summary),
        ["Python ms", "HTTP ms", "CLI ms"],
        summary["times"],
        "Medians. The CLI's figures include starting its process.",
    )
