"""Runs `trilogue serve` as a child process, and drives it from outside as an operator would."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import httpx
import trio

COMMAND = (sys.executable, "-m", "trilogue")
DEADLINE = 60  # Generous: it is only ever reached by a test that fails.


class ApiError(Exception):
    def __init__(self, status, code, message):
        super().__init__(f"{status} {code}: {message}")
        self.status, self.code, self.message = status, code, message


class Daemon:
    """`url` and `token` are set once it is ready."""

    def __init__(self, process, data_dir, log, http):
        self.process = process
        self.pid = process.pid
        self.data_dir = data_dir
        self.http = http
        self.url = self.token = None
        self._log = log

    @property
    def output(self):
        """Everything written to stdout and stderr so far. It stays readable after the block."""
        if not self._log.closed:
            self._output = Path(self._log.name).read_text(errors="replace")
        return self._output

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
    with tempfile.NamedTemporaryFile("ab") as log:
        # No keep-alive: a call must not race the server's hang-up of an idle connection.
        limits = httpx.Limits(max_keepalive_connections=0)
        async with httpx.AsyncClient(timeout=DEADLINE, limits=limits, trust_env=False) as http:
            process = await trio.lowlevel.open_process(
                [*COMMAND, "serve", "--config", config],
                env=environment(env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            daemon = Daemon(process, data_dir, log, http)
            try:
                if ready:
                    await daemon.wait_until_ready()
                yield daemon
            finally:
                with trio.CancelScope(shield=True):
                    await daemon.kill()
                print(daemon.output)  # pytest shows it if the test fails.
