"""The commands that are made from operations, against a daemon in this process."""

import io
import json
import re

import attrs
import pytest

from tests.cli.support import mode
from tests.fakes.daemon import free_port
from trilogue import Subscription
from trilogue.cli.operations.inputs import OWN_FLAGS
from trilogue.cli.operations.ways import WAYS
from trilogue.cli.tables import cell
from trilogue.domain.operations import OPERATIONS
from trilogue.transports import Refused

ANN = "--account shop --conversation ann"
HOSTILE = "[bold red]hi[/] :smile: \x1b]0;title\x07\x9b2J\u202e\nforged"


def test_the_special_cases_name_real_operations_and_fields():
    assert WAYS.keys() <= OPERATIONS.keys()
    for name, flags in OWN_FLAGS.items():
        assert flags.keys() <= attrs.fields_dict(OPERATIONS[name].request).keys()


async def test_every_operation_is_a_command_with_help_and_a_flag_for_each_key(cli):
    nouns = (await cli("--help")).out
    renamed = {
        "secrets": "secret-env",
        "secret": "secret-env",
        "options": "option",
        "attachments": "attach",
        "auth": "auth-env",
        "token": "secret-env",
        "secret_token": "secret-env",
        "members": "member",
        "history_file": "history",
        "from_": "from",
    }
    for name, operation in OPERATIONS.items():
        assert f"│ {name.partition('_')[0]} " in nouns
        run = await cli(name, "--help")
        assert f"trilogue {name.replace('_', ' ', 1).replace('_', '-')} " in run.out
        if name not in ("history_import", "history_export", "agent_export"):
            assert operation.__doc__.split(".")[0][:40] in run.out
            for key in attrs.fields_dict(operation.request):
                flag = re.sub(r"_|(?=[A-Z])", "-", renamed.get(key, key)).lower()
                is_refused = name.startswith("message_") and key == "from_"
                is_refused |= name == "preset_save" and key in ("route", "access")
                assert (f"--{flag} " in run.out) != is_refused, (name, key)


async def test_an_answer_is_a_table_for_people_and_json_for_scripts(desk, cli):
    await desk.chat("ann", "When do you open?", sender_name="Ann")
    heading, row = (await cli("customer list")).out.splitlines()
    assert heading.split()[:3] == ["ACCOUNT", "CONVERSATION", "TITLE"]
    assert row.split()[:3] == ["shop", "ann", "Ann"]
    answer = (await cli("customer_list --account shop --json")).json
    assert [item["conversation"] for item in answer["items"]] == ["ann"]


async def test_every_reading_operation_can_be_shown(desk, cli):
    await desk.chat("ann", "When do you open?")
    (session,) = (await cli(f"generation list {ANN} --json")).json["items"]
    for command, expected in {
        "account list": "running",
        "platform list": "base_url",
        "route list": "support",
        "preset list": "support",
        "workspace list": "default",
        "caller get": "admin",
        "runtime status": "accounts",
        "traffic get --window 3600": "RECEIVED",
        f"customer get {ANN}": "unread",
        f"history list {ANN}": "When do you open?",
        f"outbox list {ANN}": "At nine.",
        f"generation list {ANN}": session["id"],
        f"session log --session {session['id']}": "im_send_message(",
    }.items():
        run = await cli(command)
        assert (run.status, expected in run.out) == (0, True), run


async def test_a_table_too_wide_for_the_terminal_becomes_blocks(desk, cli, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    (route,) = (await desk.runtime.route_list()).items
    first, second, *_ = (await cli("route list")).out.splitlines()
    assert (route.id in first, "shop" in second) == (True, True)


async def test_customers_text_stays_text(desk, cli):
    await desk.chat("ann", HOSTILE, sender_name=HOSTILE)
    for command in (f"history list {ANN}", f"customer get {ANN}", "customer list --account shop"):
        out = (await cli(command)).out
        assert "[bold red]hi[/] :smile: " in out
        assert all(line.isprintable() and line[:6] != "forged" for line in out.split("\n"))
    run = await cli(f"history list {ANN} --json")
    assert run.out.strip().isprintable()
    assert run.json["items"][0]["text"] == HOSTILE


@pytest.mark.parametrize("text", ["none", "42", '["a"]', "-1"])
async def test_text_and_ids_are_sent_as_typed(desk, cli, text):
    await desk.chat("-1001", "Hello?")
    await cli("manual send --account shop --conversation -1001 --take-over --text", text)
    assert desk.platform.texts("-1001") == ["At nine.", text]
    found = await cli("history list --account shop --conversation -1001 --json --search", text)
    assert [message["text"] for message in found.json["items"]] == [text]


async def test_a_send_that_fails_is_shown_and_exits_with_1(desk, cli):
    await desk.chat("ann", "Hello?")

    async def refuse(message, authorize):
        return Refused("The chat is gone")

    desk.platform.send = refuse
    run = await cli(f"manual send {ANN} --text Hello")
    assert (run.status, "The chat is gone" in run.out) == (1, True)


async def test_flags_of_every_kind_reach_the_request(desk, cli):
    create = "route create --account shop --kind group --target -7 --preset support --every-n 5"
    options = "--interval 90 --debounce 2s --allow-from 1 --allow-from b --no-enabled"
    route = (await cli(f"{create} {options} --pause-on-human-reply true --json")).json
    expected = {"target": "-7", "every_n": 5, "interval": 90, "debounce": 2, "enabled": False}
    assert route == route | expected | {"allow_from": ["1", "b"], "pause_on_human_reply": True}

    save = f"route save --id {route['id']} --revision 1 --approve --clear allow-from --json"
    assert (await cli(save)).json == route | {"revision": 2, "approve": True, "allow_from": None}
    stale = await cli(save)
    assert (stale.status, stale.out) == (1, "")
    assert json.loads(stale.err)["error"]["code"] == "IM_CONFLICT"


async def test_all_gives_the_pages_in_the_order_of_one_long_page(desk, cli):
    for conversation in ("a", "b", "ann", "ann", "ann"):
        await desk.chat(conversation, "Hello?")
    for command in ("customer list --account shop", f"history list {ANN}"):
        assert "--all" in (await cli(f"{command} --limit 2")).err
        whole = (await cli(f"{command} --json")).json
        assert (await cli(f"{command} --limit 2 --all --json")).json == whole


async def test_a_named_token_works_by_url_within_its_role(desk, cli, monkeypatch):
    assert "TRILOGUE_TOKEN is not set" in (await cli("status --url", desk.url)).err
    made = await cli("token create --name kim --role staff --json --data-dir data")
    monkeypatch.setenv("TRILOGUE_TOKEN", made.json["token"])
    assert "shop" in (await cli("status --url", desk.url)).out
    refused = await cli("token list --url", desk.url)
    assert (refused.status, "needs the role admin" in refused.err) == (1, True)
    monkeypatch.setenv("TRILOGUE_TOKEN", "a-wrong-token")
    for command in "status", "tail", "customer list":
        refused = await cli(f"{command} --url", desk.url)
        assert (refused.status, "refuses TRILOGUE_TOKEN" in refused.err) == (1, True)


async def test_exit_statuses_tell_bad_flags_from_an_absent_daemon(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TRILOGUE_TOKEN", "any-token")
    assert (await cli("history list")).status == 2
    assert "--config FILE or --data-dir DIR" in (await cli("status")).err
    assert (await cli("status --data-dir .")).status == 3
    assert (await cli(f"status --url http://127.0.0.1:{free_port()}")).status == 3
    (tmp_path / "runtime.json").write_text("{")
    assert "runtime.json is damaged" in (await cli("status --data-dir .")).err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("history list --account shop", "--conversation"),
        ("customer lst", 'Did you mean "list"?'),
        (f"handling set {ANN} --paused false", "--no-NAME"),
        (f"manual send {ANN} --text two words", "'words' belongs to no flag"),
        ("serve shop.toml", "'shop.toml' belongs to no flag"),
        ("--config shop.toml status", "Flags come after the command"),
    ],
)
async def test_a_mistake_in_the_flags_gets_one_line_or_json(cli, command, cause):
    run = await cli(command)
    [line] = run.err.splitlines()
    assert (run.status, run.out, cause in line) == (2, "", True), line
    run = await cli(f"{command} --json")
    assert (run.status, json.loads(run.err)["error"]["code"]) == (2, "IM_INVALID")


async def test_history_shows_the_id_of_a_sender_who_is_not_allowed(desk, cli):
    await desk.chat("bob", "Hello?")
    assert "BARRED" not in (await cli("history list --account shop --conversation bob")).out
    await desk.runtime.route_create(
        account="shop", kind="direct", target="ann", preset="support", allow_from=["@ann"]
    )
    async with desk.runtime.subscribe(Subscription(types=("message",))) as frames:
        desk.platform.say("ann", "Hello?")
        while (await anext(frames)).type != "message":
            pass
    heading, row = (await cli(f"history list {ANN}")).out.splitlines()
    assert row[heading.index("BARRED") :].split() == ["ann", "Hello?"]


async def test_status_counts_what_needs_a_person(desk, cli):
    await desk.chat("ann", "Hello?")
    await cli(f"handling set {ANN} --paused")
    desk.platform.say("ann", "Anyone?")
    await desk.chat("bob", "Hello?")
    facts = (await cli("status --json")).json
    (account,) = facts["accounts"]
    assert (facts["healthy"], account["needs_you"], account["received_24h"]) == (True, 1, 3)
    assert ": healthy" in (await cli("status")).out


class Terminal(io.StringIO):
    def isatty(self):
        return True


async def test_account_add_shows_the_identity_and_asks(desk, shop, cli, monkeypatch):
    monkeypatch.setattr(
        "getpass.getpass", lambda prompt: "" if "optional" in prompt else shop.telegram.token
    )
    for answer, status, accounts in [("\n", 1, ["shop"]), ("y\n", 0, ["bot", "shop"])]:
        monkeypatch.setattr("sys.stdin", Terminal(answer))
        run = await cli(f"account add bot --option base_url={shop.urls['telegram_url']}")
        assert (run.status, "Shop (7000000001)" in run.err) == (status, True)
        assert [account.name for account in (await desk.runtime.account_list()).items] == accounts


async def test_a_script_names_a_variable_and_no_secret_is_echoed(desk, shop, cli, monkeypatch):
    token, add = (
        shop.telegram.token,
        f"account add bot --option base_url={shop.urls['telegram_url']}",
    )
    monkeypatch.setenv("BOT_TOKEN", token)
    for flags, cause in {
        "--secret-env BOT_TOKEN": "--yes",
        "--yes": "--secret-env token=VARIABLE",
        f"--yes --secret-env {token}": "not its value",
        f"--yes --option token={token}": "is a secret",
        "--yes --platform telegarm": "'telegram'",
    }.items():
        run = await cli(f"{add} {flags}")
        assert (run.status, cause in run.err, token in run.err) == (1, True, False), run
    assert (await cli(f"{add} --yes --secret-env BOT_TOKEN --json")).json["name"] == "bot"
    assert (await cli("account reauthorize --account bot --secret-env token=BOT_TOKEN")).status == 0


def history_line(number):
    return {
        "externalMessageId": f"h{number}",
        "sender": {"kind": "external", "senderId": "ann"},
        "content": {"text": f"茶 {number}\u2028\x9b", "format": "text"},
        "occurredAt": "2026-01-02T03:04:05.000Z",
    }


async def test_history_goes_in_and_comes_out_whole(desk, cli, tmp_path):
    lines = [history_line(number) for number in range(1200)]
    text = "".join(json.dumps(line, ensure_ascii=False) + "\r\n" for line in lines)
    (tmp_path / "in.jsonl").write_bytes(text.encode("utf-8-sig"))
    assert "Imported 1,200 of 1,200" in (await cli(f"history import in.jsonl {ANN}")).out

    assert (await cli(f"history export out.jsonl {ANN}")).status == 0
    exported = (tmp_path / "out.jsonl").read_text()
    assert list(map(json.loads, exported.splitlines())) == lines
    assert mode(tmp_path / "out.jsonl") == 0o600
    assert (await cli(f"history export {ANN}")).out == exported
    assert (await cli(f"history import out.jsonl {ANN} --json")).json["duplicates"] == 1200


async def test_a_failed_import_or_export_names_the_cause_and_changes_no_file(desk, cli, tmp_path):
    (tmp_path / "bad.jsonl").write_text(text := json.dumps(history_line(1)) + "\n{\n")
    (tmp_path / "wide.jsonl").write_text(text, "utf-16")
    for command, cause in {
        f"import bad.jsonl {ANN}": "line 2",
        f"import wide.jsonl {ANN}": "not utf-8",
        f"import absent.jsonl {ANN}": "no such file",
        f"export bad.jsonl {ANN}": "file exists",
        "export new.jsonl --account shpo --conversation ann": "'shop'",
    }.items():
        run = await cli(f"history {command}")
        assert (run.status, cause in run.err.lower()) == (1, True), run
    assert (tmp_path / "bad.jsonl").read_text() == text
    assert not (tmp_path / "new.jsonl").exists()


@pytest.mark.parametrize("key", ["at", "created_at", "delivered.at", "lastPollAt", "paused_until"])
def test_a_time_is_shown_as_a_date(key):
    assert cell(key, 1_800_000_000.5).startswith("2027-01-1")
    assert cell("format", 1.5) == "1.5"


async def test_a_relative_folder_is_taken_from_the_current_one(desk, cli, tmp_path):
    (folder := tmp_path / "faq").mkdir()
    assert (await cli("workspace save --json --name faq --folder faq")).json["folder"] == str(
        folder
    )
    session = (await cli("agent start --json --preset-id support --cwd ./faq")).json["sessionId"]
    [listed] = (await cli("session list --json")).json["items"]
    assert (listed["sessionId"], listed["cwd"]) == (session, str(folder))


async def test_a_dead_daemons_pid_may_have_passed_to_another_user(cli, tmp_path, monkeypatch):
    def kill(pid, number):
        raise PermissionError(1, "Operation not permitted")

    facts = {"pid": 1, "url": "http://127.0.0.1:1", "token": "old", "console_url": ""}
    (tmp_path / "runtime.json").write_text(json.dumps(facts))
    monkeypatch.setattr("os.kill", kill)
    run = await cli("status --data-dir", tmp_path)
    assert (run.status, "No daemon is running" in run.err) == (3, True)
