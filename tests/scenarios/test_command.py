"""`trilogue simulate` and `trilogue capture`, with and without a daemon."""

import json
import sys
import tomllib
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from tests.cli.support import in_a_process
from tests.fakes import harness
from tests.scenarios.support import CONFIG, EXAMPLES, HOURS, at_nine
from trilogue import Preset, open_runtime

NINE = HOURS + 'expect.says = "nine"\n'


async def test_the_examples_pass_with_no_key():
    run = await in_a_process("simulate", EXAMPLES, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert (run.status, run.out.splitlines()[-1:]) == (0, ["5 passed"]), run
    assert not (EXAMPLES / "data").exists()


async def test_a_failure_shows_in_the_status_and_both_reports_and_text_stays_text(cli, folder):
    folder.configure("echo")
    folder.write(HOURS + 'expect.says = "open"', "s/good.toml")
    markup = r"</div><script>alert(1)</script>]]>\u001b[2J"
    text = f'name = "{markup}"\n[[steps]]\ncustomer = "{markup}"\nexpect.says = "{markup}!"'
    folder.write(text, "s/bad.toml")
    run = await cli("simulate s --repeat 2 --junit out/r.xml --html out/r.html")
    assert (run.status, run.out.splitlines()[-1]) == (1, "1 passed, 1 failed")
    assert "0 of 2 runs passed (0%)" in run.out
    assert "\x1b" not in run.out

    suite = ElementTree.parse(folder.path / "out/r.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["2", "1", "0"]
    assert suite.find("testcase[failure]").get("name") == markup

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed((folder.path / "out/r.html").read_text())
    assert not {"script", "src", "href"} & set(tags)
    assert texts.count(markup.replace(r"\u001b", "\x1b")) == 5  # The name, and two runs of two.


async def test_a_run_that_cannot_start_leaves_no_old_report(cli, folder):
    folder.configure()
    report = folder.write("<passed/>", "r.xml")
    run = await cli("simulate", folder.write(NINE + '[route]\naccount = "shp"'), "--junit", report)
    assert (run.status, report.read_text()) == (1, "")
    assert "a.toml: [route]: No route has the account 'shp'. Did you mean 'shop'?" in run.err


async def test_the_file_on_disk_is_tested_unless_the_daemon_is_asked_for(cli, desk, folder):
    folder.write(NINE)
    folder.write(CONFIG.format(agent="at_ten").replace("shop", "new"), "trilogue.toml")
    edited = await cli("simulate a.toml")
    assert (edited.status, 'It said "At ten."' in edited.out) == (1, True)
    assert "trilogue.toml as it is on disk, not the running daemon" in edited.err
    assert (await desk.runtime.simulation_list()).items == []

    folder.write('[[history]]\nagent = "Hello"\n' + NINE)
    running = await cli("simulate a.toml --daemon --json")
    assert running.json["tested"].startswith(f"the daemon at {desk.url}")
    assert [each.state for each in (await desk.runtime.simulation_list()).items] == ["stopped"]
    assert desk.platform.sent == []


async def test_routes_made_through_the_api_are_found_and_the_data_stays_as_it_was(cli, folder):
    data = folder.path / "data"
    async with open_runtime(data, presets={"support": Preset(agent=at_nine)}) as runtime:
        setup = await runtime.account_preview(name="added", platform="generic")
        await runtime.account_confirm(setup_id=setup.setup_id)
        await runtime.route_create(account="added", kind="direct", preset="support")

    def state():
        return {f: (f.read_bytes(), f.stat().st_mtime_ns) for f in data.iterdir()}

    before = state()
    folder.write(CONFIG.format(agent="at_nine").partition("[accounts")[0], "trilogue.toml")
    run = await cli("simulate", folder.write(NINE + '[route]\naccount = "added"'))
    assert run.status == 0, run
    assert state() == before


@pytest.mark.parametrize(
    ("agent", "error"),
    [
        ("tests.scenarios.support:at_nin", "no async function 'at_nin'. Did you mean 'at_nine'?"),
        ("no_such_module.py:answer", "The module 'no_such_module' cannot be imported"),
        ("answer", "Write 'agent' as 'module:function'"),
    ],
)
async def test_an_agent_that_cannot_be_found_is_named(cli, folder, agent, error):
    folder.write(f'[presets.support]\nagent = "{agent}"', "trilogue.toml")
    run = await cli("simulate", folder.write(NINE))
    assert "trilogue.toml, [presets.support]: " in run.err
    assert error in run.err


async def test_a_captured_answer_fails_until_the_agent_gives_another(cli, desk, folder):
    awkward = 'Open on "Sundays"?\n[expect] \\ \x7f\x1b \U0001f375'
    for text in ("Hello", awkward, "Bye"):
        await desk.chat("ann", text, sender_name='Ann "A"')
    command = "capture s/bad.toml --account shop --conversation ann --until 4"
    assert (await cli(command)).status == 0
    written = tomllib.loads((folder.path / "s/bad.toml").read_text())
    assert written["history"] == [{"customer": "Hello"}, {"agent": "At nine."}]
    assert written["steps"] == [{"customer": awkward}]

    still = await cli("simulate s --daemon")
    assert (still.status, 'never to say "At nine."' in still.out) == (1, True)
    mended = CONFIG.format(agent="at_ten")
    config = folder.write('data_dir = "elsewhere"\n' + mended, "mended.toml")
    assert (await cli("simulate s --config", config)).status == 0
    assert "File exists" in (await cli(command)).err


async def test_a_harness_can_reply_with_no_daemon(cli, folder):
    agent = folder.write("", "agent/empty").parent
    command = json.dumps([sys.executable, "-IS", harness.__file__, str(agent)])
    config = CONFIG.replace('agent = "tests.scenarios.support:{agent}"', 'harness = "fake"')
    config += f'allow_from = ["ann"]\n[harnesses.fake]\ncommand = {command}'
    folder.write(config, "trilogue.toml")
    step = """[[steps]]\ncustomer = '!call im_send_message {"text": "Hi"}'\nexpect.says = 'Hi'"""
    run = await cli("simulate", folder.write(step))
    assert run.status == 0, run


async def test_no_workspace_may_hold_the_real_data_folder(cli, folder):
    folder.write("", "files/faq.md")
    config = CONFIG.format(agent="at_nine") + '[workspaces.default]\nfolder = "files"'
    folder.write('data_dir = "files/data"\n' + config, "trilogue.toml")
    assert "contains the data folder" in (await cli("simulate", folder.write(NINE))).err
