"""Runs `trilogue serve` or `demo` as a child process, and drives it from outside."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import httpx
import trio

COMMAND = (sys.executable, "-m", "trilogue")
DEADLINE = 60  # Generous: it is only ever reached by a test that fails.

SHOP_CONFIG = """\
data_dir = "data"

[server]
listen = "127.0.0.1:{port}"
allowed_origins = ["https://desk.example"]

[presets.support]
model = "openai:some-model"
base_url = "{model_url}/v1"
api_key_env = "MODEL_KEY"
instructions = "You answer for a small shop."

[accounts.shop]
platform = "telegram"
token_env = "SHOP_TOKEN"
base_url = "{telegram_url}"

[[routes]]
account = "shop"
kind = "direct"
target = "all"
preset = "support"
"""


class ApiError(Exception):
    def __init__(self, status, code, message):
        super().__init__(f"{status} {code}: {message}")
        self.status, self.code, self.message = status, code, message


class Daemon:
    """`url` and `token` are set once it is ready."""

    def __init__(self, process, find_data_dir, stdout, stderr, http):
        self.process = process
        self.pid = process.pid
        self.http = http
        self.url = self.token = None
        self._find_data_dir = find_data_dir
        self._stdout, self._stderr = stdout, stderr
        self._written = {}

    @property
    def data_dir(self):
        return self._find_data_dir()

    @property
    def log(self):
        """What it has written to stderr so far."""
        return self._read(self._stderr)

    @property
    def output(self):
        """Everything written to stdout and stderr so far. It stays readable after the block."""
        return self._read(self._stdout) + self.log

    @property
    def link(self):
        """The link that it printed, which signs in to the console."""
        return re.search(r"http\S+#code=\S+", self._read(self._stdout))[0]

    def _read(self, file):
        if not file.closed:
            self._written[file] = Path(file.name).read_text(errors="replace")
        return self._written[file]

    async def call(self, operation, /, **arguments):
        """The operation's answer as plain JSON data. Raises `ApiError` if it is refused."""
        response = await self.http.post(
            f"{self.url}/api/{operation}",
            json=arguments,
            headers={"authorization": f"Bearer {self.token}"},
        )
        if response.is_error:
            raise ApiError(response.status_code, **response.json()["error"])
        return response.json()

    async def wait_until_ready(self):
        """Wait for a runtime.json with this process's id: a killed daemon leaves its own behind."""
        with trio.move_on_after(DEADLINE):
            while self.process.poll() is None:
                with contextlib.suppress(FileNotFoundError):
                    found = json.loads((self.data_dir / "runtime.json").read_bytes())
                    if found["pid"] == self.pid:
                        self.url, self.token = found["url"], found["token"]
                        return
                await trio.sleep(0.02)
        raise AssertionError(f"The daemon did not become ready:\n{self.output}")

    async def wait(self):
        """Wait for it to exit, and return its exit status."""
        with trio.move_on_after(DEADLINE):
            return await self.process.wait()
        raise AssertionError(f"The daemon did not exit:\n{self.output}")

    async def terminate(self, number=signal.SIGTERM):
        """Ask it to stop, and return its exit status."""
        self.process.send_signal(number)
        return await self.wait()

    async def kill(self):
        await self.terminate(signal.SIGKILL)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment(extra=None):
    """This process's environment, less any credentials and proxies, plus `extra`."""
    unwanted = ("_KEY", "_TOKEN", "_PROXY", "_BASE_URL")
    kept = {name: v for name, v in os.environ.items() if not name.upper().endswith(unwanted)}
    return kept | dict(extra or {})


@contextlib.asynccontextmanager
async def run_daemon(config, env=None, *, ready=True):
    """Serve the config file at `config`. A daemon still running when the block ends is killed.

    With `ready=False` the block starts at once, and the daemon need not ever become ready.
    """
    config = Path(config)
    settings = tomllib.loads(await trio.Path(config).read_text("utf-8-sig"))
    data_dir = config.parent / settings.get("data_dir", "data")
    async with _run(["serve", "--config", config], lambda: data_dir, env, ready) as daemon:
        yield daemon


@contextlib.asynccontextmanager
async def run_demo(scratch):
    """Serve `trilogue demo` on a free port, with its data folder inside the folder `scratch`."""

    def data_dir():
        return next(scratch.glob("trilogue-demo-*"), scratch)

    async with _run(["demo", "--port", "0"], data_dir, {"TMPDIR": str(scratch)}, True) as daemon:
        yield daemon


@contextlib.asynccontextmanager
async def _run(arguments, data_dir, env, ready):
    with tempfile.NamedTemporaryFile("ab") as stdout, tempfile.NamedTemporaryFile("ab") as stderr:
        # No keep-alive: a call must not race the server's hang-up of an idle connection.
        limits = httpx.Limits(max_keepalive_connections=0)
        async with httpx.AsyncClient(timeout=DEADLINE, limits=limits, trust_env=False) as http:
            process = await trio.lowlevel.open_process(
                [*COMMAND, *arguments],
                env=environment(env),
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
            daemon = Daemon(process, data_dir, stdout, stderr, http)
            try:
                if ready:
                    await daemon.wait_until_ready()
                yield daemon
            finally:
                with trio.CancelScope(shield=True):
                    await daemon.kill()
                print(daemon.output)  # pytest shows it if the test fails.
