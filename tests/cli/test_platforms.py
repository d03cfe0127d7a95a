"""Files, webhook endpoints, and accounts that need more than one token."""

import io

import pytest
import trio

from tests.cli.support import mode, until
from tests.fakes import dws
from tests.fakes.server import serve
from tests.fakes.whatsapp import NUMBER_ID, FakeWhatsApp

ANN = "--account shop --conversation ann"
ENDPOINT = "inbound endpoint-create --slug sms --provider generic --alias bridge"


@pytest.fixture
async def dingtalk(tmp_path):
    async with dws.installed(tmp_path) as fake:
        yield fake


def type_in(monkeypatch, text):
    terminal = io.StringIO(text)
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)


async def test_files_are_attached_and_fetched_back(desk, cli, tmp_path):
    await desk.chat("ann", "The menu?")
    (tmp_path / "menu.pdf").write_bytes(b"%PDF\xff")
    assert "menu.pdf" in (await cli(f"manual send {ANN} --attach menu.pdf")).out
    assert [(f.name, f.data) for f in desk.platform.files("ann")] == [("menu.pdf", b"%PDF\xff")]
    assert "menu.pdf" in (await cli(f"history list {ANN}")).out
    assert (await cli(f"media get copy.pdf {ANN} --seq 3")).status == 0
    assert ((tmp_path / "copy.pdf").read_bytes(), mode(tmp_path / "copy.pdf")) == (
        b"%PDF\xff",
        0o600,
    )
    for command, cause in {
        f"media get menu.pdf {ANN} --seq 3": "File exists",
        f"media get {ANN} --seq 1": "no file",
        f"manual send {ANN} --text Here --attach absent.pdf": "No such file",
    }.items():
        run = await cli(command)
        assert (run.status, cause in run.err) == (1, True), run
    assert "Here" not in desk.platform.texts("ann")


async def test_a_senders_file_name_is_never_a_path(desk, cli, tmp_path):
    desk.platform.share("ann", "../.profile", b"text")
    await desk.platform.reply("ann")
    assert (await cli(f"media get {ANN} --seq 1 --json")).json["path"] == "1-.._.profile"
    assert (tmp_path / "1-.._.profile").read_bytes() == b"text"


async def test_an_endpoints_secret_is_generated_or_comes_from_a_variable(desk, cli, monkeypatch):
    run = await cli(ENDPOINT)
    assert ("\nsecret " in run.out, "never shown again" in run.err) == (True, True)
    secret = "a-secret-of-the-platform"
    monkeypatch.setenv("SMS_SECRET", secret)
    for flags, status in {
        f"--secret {secret}": 2,
        f"--secret-env {secret}": 1,
        "--secret-env SMS_SECRET": 0,
    }.items():
        run = await cli(f"{ENDPOINT} {flags}")
        assert (run.status, secret in run.out + run.err) == (status, False), run
    assert desk.runtime.pushes.door("sms").hook.secret.reveal() == secret
    assert "bridge" in (await cli("inbound endpoint-list")).out


async def test_an_account_with_several_secrets_and_an_id_of_digits(desk, cli, monkeypatch):
    meta = FakeWhatsApp()
    monkeypatch.setenv("TOKEN", meta.token)
    monkeypatch.setenv("APP", meta.app_secret)
    async with serve(meta) as url:
        add = f"account add wa --platform whatsapp --yes --option base_url={url}"
        assert "--option phone_number_id=" in (await cli(add)).err
        add += f" --option phone_number_id={NUMBER_ID} --secret-env token=TOKEN"
        assert "--secret-env app_secret=" in (await cli(add)).err
        added = (await cli(f"{add} --secret-env app_secret=APP --json")).json
    assert added["options"]["phone_number_id"] == NUMBER_ID


async def test_a_script_is_told_how_to_pick_a_candidate(desk, dingtalk, cli):
    flags = f"--platform dingtalk --option command={dingtalk.command}"
    assert "corp1:user1" in (await cli(f"account candidates {flags}")).out
    run = await cli(f"account add lin --yes {flags}")
    assert (run.status, "--option profile=corp1:user1" in run.err) == (1, True)


@pytest.mark.parametrize(("ending", "profiles"), [(0, ["corp2:user2"]), (1, [])])
async def test_a_person_logs_in_and_picks_the_new_profile(
    desk, dingtalk, cli, monkeypatch, ending, profiles
):
    async def log_in():
        await until(lambda: prompts)
        dingtalk.finish_login(ending)

    prompts = []
    monkeypatch.setattr(
        "trilogue.cli.operations.identities.say", lambda line, **_: prompts.append(line)
    )
    type_in(monkeypatch, "2\ny\n")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(log_in)
        run = await cli(
            f"account add lin --platform dingtalk --login --option command={dingtalk.command}"
        )
    assert (run.status, dws.LOGIN_CODE in prompts[0]) == (ending, True), run
    accounts = (await desk.runtime.account_list()).items
    assert [a.options["profile"] for a in accounts if a.name == "lin"] == profiles
