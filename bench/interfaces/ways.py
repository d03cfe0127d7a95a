"""The interfaces, each as the same two abilities: to call an operation, and to follow events."""

import base64
import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import msgspec
import trio

from trilogue.api.client import Client
from trilogue.domain.events import Subscription
from trilogue.domain.sparse import on_the_wire

from ..outside.caller import headers_for, message_for
from ..runner import Failed
from .shop import Shop

Arguments = Mapping[str, Any]


@dataclass
class Python:
    shop: Shop

    async def call(self, operation: str, arguments: Arguments) -> Any:
        return await self.shop.runtime.call(operation, arguments)

    @staticmethod
    def read(answer: Any) -> Any:
        """Make plain data of an answer. This is left out of the time."""
        return msgspec.to_builtins(on_the_wire(answer))

    def subscribe(self, wanted: Subscription) -> Any:
        return self.shop.runtime.subscribe(wanted)


@dataclass
class Http:
    """The package's own client, which also has the websocket."""

    client: Client
    http: httpx.AsyncClient
    read = staticmethod(Python.read)

    async def call(self, operation: str, arguments: Arguments) -> Any:
        return await self.client.call(operation, arguments)

    def subscribe(self, wanted: Subscription) -> Any:
        return self.client.subscribe(wanted)


@dataclass
class Mcp:
    http: httpx.AsyncClient

    async def call(self, operation: str, arguments: Arguments) -> Any:
        params = {"name": operation, "arguments": arguments}
        body = msgspec.json.encode(message_for("tools/call", params))
        headers = headers_for("tools/call", params) | {"content-type": "application/json"}
        return (await self.http.post("/mcp", content=body, headers=headers)).json()

    @staticmethod
    def read(answer: Any) -> Any:
        if "result" not in answer or answer["result"]["isError"]:
            raise Failed(f"An MCP call failed: {answer!r:.300}")
        return answer["result"]["structuredContent"]


@dataclass
class Cli:
    """A new process each time, with its output in a pipe."""

    shop: Shop
    as_json: bool

    async def call(self, operation: str, arguments: Arguments) -> bytes:
        words = [*operation.split("_", 1), *self._flags(arguments), f"--url={self.shop.url}"]
        words[1] = words[1].replace("_", "-")
        if operation in ("history_import", "media_get"):
            words.append("-" if "lines" in arguments else self.shop.new(f"{self.shop.folder}/file"))
        stdin = arguments.get("lines", "").encode()
        return await self.run(*words, *["--json"] * self.as_json, stdin=stdin)

    def read(self, output: bytes) -> Any:
        """Text for people is checked only by the exit status."""
        return json.loads(output) if self.as_json else None

    async def run(self, *words: str, stdin: bytes = b"") -> bytes:
        settings = {"capture_stdout": True, "capture_stderr": True, "check": False}
        process = await trio.run_process(**self._launch(words), stdin=stdin, **settings)
        if process.returncode:
            raise Failed(f"`trilogue {' '.join(words)[:200]}` failed: {process.stderr.decode()}")
        return process.stdout

    @asynccontextmanager
    async def lines(self, *words: str) -> AsyncIterator[AsyncIterator[bytes]]:
        """The output of a command that would not end by itself."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = await trio.lowlevel.open_process(**self._launch(words), **pipes)
        try:
            yield _Lines(process.stdout)
        finally:
            process.kill()
            with trio.CancelScope(shield=True):
                await process.wait()
                await process.stdout.aclose()

    def _launch(self, words: tuple[str, ...]) -> dict[str, Any]:
        # An installed package has its bytecode, whatever this environment says about writing it.
        environ = {"TRILOGUE_TOKEN": self.shop.token, "PYTHONDONTWRITEBYTECODE": ""}
        return {"command": [sys.executable, "-m", "trilogue", *words], "env": os.environ | environ}

    def _flags(self, arguments: Arguments) -> list[str]:
        flags = []
        for key, value in arguments.items():
            name = "".join(f"-{c.lower()}" if c.isupper() else c for c in key).replace("_", "-")
            if key == "attachments":
                flags += [f"--attach={self._saved(each)}" for each in value]
            elif isinstance(value, dict):
                name = "option" if key == "options" else name
                flags += [f"--{name}={inner}={text}" for inner, text in value.items()]
            elif key != "lines":
                flags.append(f"--{name}" if value is True else f"--{name}={value}")
        return flags

    def _saved(self, attachment: Arguments) -> Path:
        path = self.shop.folder / attachment["name"]
        path.write_bytes(base64.b64decode(attachment["data"]))
        return path


class _Lines:
    def __init__(self, stream: trio.abc.ReceiveStream) -> None:
        self._stream, self._lines = stream, [b""]

    def __aiter__(self) -> "_Lines":
        return self

    async def __anext__(self) -> bytes:
        while len(self._lines) == 1:
            if not (more := await self._stream.receive_some()):
                raise Failed("A command ended before it had printed all.")
            self._lines = (self._lines[0] + more).split(b"\n")
        return self._lines.pop(0)


Way = Python | Http | Mcp | Cli


@asynccontextmanager
async def open_ways(shop: Shop) -> AsyncIterator[dict[str, Way]]:
    headers = {"authorization": f"Bearer {shop.token}"}
    async with (
        Client(shop.url, shop.token) as client,
        httpx.AsyncClient(base_url=shop.url, headers=headers, trust_env=False, timeout=60) as http,
    ):
        yield {
            "Python": Python(shop),
            "HTTP": Http(client, http),
            "websocket": Http(client, http),
            "MCP": Mcp(http),
            "CLI": Cli(shop, as_json=False),
            "CLI --json": Cli(shop, as_json=True),
        }
