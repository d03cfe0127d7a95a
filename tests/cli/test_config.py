from pathlib import Path

import attrs
import pytest

from trilogue.cli.config import load
from trilogue.domain.accounts import Account
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.routes import Route
from trilogue.domain.settings import Notify

FULL = '''\
data_dir = "state/data"
default_preset = "support"

[server]
listen = "[::1]:0"
allowed_origins = ["https://Desk.example/"]

[limits]
drain_timeout = "2s"

[workspaces.default]
folder = "knowledge"

[tools.find_order]
description = "Look up an order."
url = "http://127.0.0.1:8090/orders/{number}"
parameters = { number = "The order's number" }
headers = { X-Api-Key = "{secret}" }
secret_env = "ORDERS_KEY"

[presets.support]
model = "openai:some-model"
base_url = "http://127.0.0.1:8089/v1"
instructions = """
You answer for a small café.
Be brief."""
tools = ["find_order"]
turn_timeout = "1m"

[accounts.shop]
platform = "telegram"
observe = true
token_env = "SHOP_TOKEN"
base_url = "http://127.0.0.1:8081"

[[routes]]
account = "shop"
kind = "direct"
allow_from = [42, "43"]
pause_on_human_reply = "30m"

[[routes]]
account = "shop"
kind = "group"
target = -1001
interval = "30s"
'''


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.toml"


def loaded(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(path)


def complaint(path, text):
    with pytest.raises(TrilogueError) as caught:
        loaded(path, text)
    message = caught.value.message
    assert caught.value.code == Code.CONFIG_INVALID
    assert message.startswith(str(path))
    assert "\n" not in message
    return message.removeprefix(str(path))


def test_every_table_is_read(path):
    config = loaded(path, FULL)
    assert (config.data_dir, config.default_preset) == (path.parent / "state/data", "support")
    assert config.server.listen == ("::1", 0)
    assert config.server.allowed_origins == ("https://desk.example",)
    assert config.limits.drain_timeout == 2
    assert config.workspaces["default"].folder == path.parent / "knowledge"
    preset = config.presets["support"]
    assert (preset.model, preset.turn_timeout) == ("openai:some-model", 60)
    assert preset.instructions == "You answer for a small café.\nBe brief."
    assert [(tool.name, tool.secret_env) for tool in preset.tools] == [("find_order", "ORDERS_KEY")]
    options = {"token_env": "SHOP_TOKEN", "base_url": "http://127.0.0.1:8081"}
    assert config.accounts == {"shop": Account("telegram", observe=True, **options)}
    assert config.routes == [
        Route(account="shop", kind="direct", allow_from=["42", "43"], pause_on_human_reply=1800),
        Route(account="shop", kind="group", target="-1001", interval=30),
    ]


def test_the_defaults_are_a_fixed_loopback_port_and_a_folder_beside_the_file(path):
    config = loaded(path, "")
    assert (config.server.listen, config.server.allowed_origins) == (("127.0.0.1", 8470), ())
    assert config.data_dir == path.parent / "data"


def test_paths_are_relative_to_the_file_wherever_the_command_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "etc").mkdir()
    config = loaded(Path("etc/a.toml"), 'data_dir = "d"\n[workspaces.w]\nfolder = "~/notes"')
    assert config.data_dir == tmp_path / "etc/d"
    assert config.workspaces["w"].folder == tmp_path / "home/notes"


@pytest.mark.parametrize("saved", [FULL.encode("utf-8-sig"), FULL.replace("\n", "\r\n").encode()])
def test_a_file_saved_on_windows_reads_the_same(path, saved):
    assert attrs.asdict(loaded(path, saved)) == attrs.asdict(loaded(path, FULL))


@pytest.mark.parametrize(
    ("right", "wrong", "place"),
    [
        ("data_dir", "datadir", ""),
        ("routes", "route", ""),
        ("listen", "lisen", ", [server]"),
        ("drain_timeout", "drain-timeout", ", [limits]"),
        ("folder", "Folder", ", [workspaces.default]"),
        ("secret_env", "secrets_env", ", [tools.find_order]"),
        ("instructions", "instruction", ", [presets.support]"),
        ("platform", "platfrom", ", [accounts.shop]"),
        ("interval", "intervall", ", [[routes]] number 2"),
    ],
)
def test_an_unknown_key_suggests_the_nearest(path, right, wrong, place):
    expected = f"{place}: Unknown key {wrong!r}. Did you mean {right!r}?"
    assert complaint(path, FULL.replace(right, wrong)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[server", ": Not valid TOML: "),
        ('data_dir = "a"\ndata_dir = "b"\n', "line 2"),
        ('data_dir = ""', "Bad value for 'data_dir'"),
        ('data_dir = "C:\\temp"', "control characters"),
        ("server = 5", "Bad value for 'server'"),
        ("[server]\nlisten = 8470", ", [server]: Bad value for 'listen'"),
        ('[server]\nlisten = "8470"', "a host and a port"),
        ('[server]\nlisten = "127.0.0.1:65536"', "a host and a port"),
        ('[server]\nallowed_origins = ["*"]', "list of origins"),
        ('[limits]\nreply_ttl = "soon"', ", [limits]: Bad value for 'reply_ttl'"),
        ("[presets.a]", ", [presets.a]: The key 'model' is missing."),
        ('[presets]\nmodel = "openai:x"', ", [presets]: Put 'model' in a table with a name"),
        ('[accounts."a\\nb"]', "The key 'platform' is missing."),
        ('[accounts.a]\nplatform = "x"\nobserve = "no"', "Bad value for 'observe'"),
        ('[routes]\naccount = "a"', "double brackets"),
        ('routes = ["a"]', "double brackets"),
        ('[[routes]]\naccount = "a"\nkind = "dm"', "expected 'direct' or 'group'"),
        pytest.param(FULL.replace('["find_order"]', '["find_oder"]'), "'find_order'?", id="tool"),
        pytest.param(FULL.encode("utf-16"), "not UTF-8", id="utf-16"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 2**21, "larger than 1 MiB", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_place(path, text, expected):
    assert expected in complaint(path, text)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('[accounts.a]\nplatform = "telegram"\ntoken = "12:hunter2"', "'token_env'"),
        ('[accounts.a]\nplatform = "matrix"\naccess_token = "hunter2"', "environment variable"),
        ('[presets.a]\nmodel = "openai:x"\napi_key = "hunter2"', "'api_key_env'"),
        ('[tools.a]\nsecret = "hunter2"', "'secret_env'"),
        (FULL.replace("{secret}", "hunter2"), "'secret_env'"),
        (FULL.replace('X-Api-Key = "{secret}"', 'Authorization = "Basic hunter2"'), "{secret}"),
        ("[accounts.a]\ntoken = hunter2", "line 2"),
    ],
    ids=range(7),
)
def test_a_secret_in_the_file_is_refused_and_not_quoted(path, text, advice):
    message = complaint(path, text)
    assert advice in message
    assert "hunter2" not in message


@pytest.mark.parametrize("folder", [".", "..", "sub/..", "link"])
def test_a_workspace_may_not_contain_the_config(path, folder):
    (path.parent / "link").symlink_to(path.parent)
    message = complaint(path, f'[workspaces.w]\nfolder = "{folder}"')
    assert message.startswith(", [workspaces.w]: The folder contains this file")


def test_a_file_that_cannot_be_read_says_why(path):
    with pytest.raises(TrilogueError, match=r"no such file\. `trilogue init` writes one"):
        load(path)
    with pytest.raises(TrilogueError, match="Is a directory"):
        load(path.parent)


def test_the_consoles_address_is_an_allowed_origin(path):
    path.write_text('[server]\nconsole_url = "https://Ops.example:443/desk/"')
    assert load(path).server.origins == ("https://ops.example",)
    assert "'console_url'" in complaint(path, '[server]\nconsole_url = "ops.example"')


def test_notify_takes_chats_and_webhooks(path):
    path.write_text('[[notify]]\naccount = "a"\nconversation = -7\n[[notify]]\nwebhook_env = "W"')
    assert load(path).notify == [Notify(account="a", conversation="-7"), Notify(webhook_env="W")]
    assert "'webhook_env'" in complaint(path, '[[notify]]\nwebhook = "https://hooks.example"')


@pytest.mark.parametrize("line", ['data_dir = "elsewhere"', 'default_preset = "support"'])
@pytest.mark.parametrize("table", ["[server]", "[[routes]]", '[accounts.a]\nplatform = "slack"'])
def test_a_top_level_key_below_a_table_is_told_where_to_go(path, table, line):
    assert "to the top of the file" in complaint(path, f"{table}\n{line}")
