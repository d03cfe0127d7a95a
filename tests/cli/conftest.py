import io

import attrs
import pytest
import structlog.testing
import trio

from tests.cli.support import Run, Shop, said_in_turn, until
from tests.fakes.server import serve
from trilogue import Account, Preset, Route, Runtime, open_runtime
from trilogue.api import server
from trilogue.cli import daemon, main
from trilogue.domain.events import Subscription
from trilogue.testing import MemoryTransport, ScriptedModel, send


@pytest.fixture
async def shop(tmp_path):
    shop = Shop(tmp_path)
    async with serve(shop.platform) as telegram_url, serve(shop.model) as model_url:
        shop.urls = {"telegram_url": telegram_url, "model_url": model_url}
        shop.configure()
        yield shop


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command line in a thread of this process, which is far quicker than a child."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO())

    def status_of(words):
        with pytest.raises(SystemExit) as ending:
            main(words)
        return ending.value.code or 0

    async def run(command, *more):
        capsys.readouterr()
        with structlog.testing.capture_logs():  # A runtime in this process logs to stdout.
            status = await trio.to_thread.run_sync(status_of, [*command.split(), *map(str, more)])
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
async def desk(tmp_path):
    """A daemon in this process. The config file here leads to it, and names unset variables."""
    (tmp_path / "trilogue.toml").write_text(
        '[accounts.shop]\nplatform = "telegram"\ntoken_env = "UNSET_TOKEN"\n'
    )
    platform = MemoryTransport()
    async with open_runtime(
        tmp_path / "data",
        accounts={"shop": Account("memory")},
        presets={"support": Preset(model=ScriptedModel(lambda request: send("At nine.")))},
        routes=[Route(account="shop", kind="direct", preset="support")],
        transports=[platform],
    ) as runtime:
        with server.bind("127.0.0.1", 0) as listener:
            address, stop = daemon.address_of(listener, runtime.data_dir), trio.Event()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(daemon.serve, runtime, listener, address, stop)
                await until((runtime.data_dir / "runtime.json").exists)
                yield Desk(runtime, platform, address.url)
                nursery.cancel_scope.cancel()


@attrs.frozen
class Desk:
    runtime: Runtime
    platform: MemoryTransport
    url: str

    async def chat(self, conversation, text, **fields):
        """Write as a customer, and wait for the end of the agent's turn."""
        async with self.runtime.subscribe(Subscription(types=("log",))) as frames:
            self.platform.say(conversation, text, **fields)
            await said_in_turn(frames)
