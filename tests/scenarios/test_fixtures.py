"""The fixtures, used as a host would use them."""

import re
import subprocess
import sys
import time
from importlib import metadata

import pytest
import trio

from tests.scenarios.support import EXAMPLES, HOURS, at_nine, echo
from trilogue import TrilogueError
from trilogue.testing import open_rehearsal


def test_hours_pass_at_once_and_none_between_steps():
    async def slow(turn):
        await trio.sleep(300)
        return "At nine." if turn.owes_reply else None

    with open_rehearsal(slow, route={"pause_on_human_reply": "2h"}) as chat:
        assert chat.say("Hours?") == ["At nine."]
        assert chat.operator("Mine.") == []
        time.sleep(0.05)  # A clock that jumped now would end the pause.
        assert chat.say("Hours?") == []
        chat.wait("2h")
        assert chat.say("Hours?") == ["At nine."]


def test_a_group_and_a_pause():
    route, members = {"kind": "group", "mention": True}, {"a": "Ann", "b": "Bo"}
    with open_rehearsal(echo, route=route, members=members) as chat:
        assert chat.say("one") == []
        assert chat.say("two", member="b", mention=True) == ["one\ntwo"]
        chat.pause()
        assert chat.say("three", mention=True) == []
        chat.resume()
        assert chat.say("four", mention=True) == ["four"]
        assert chat.scene.turns == 2


def test_a_crash_and_bad_settings_are_raised_in_the_test():
    async def crashes(turn):
        raise RuntimeError("out of tea")

    with open_rehearsal(crashes) as chat, pytest.raises(AssertionError, match="out of tea"):
        chat.say("Hours?")
    opening = open_rehearsal(at_nine, route={"kind": "group"})
    with pytest.raises(TrilogueError, match="needs a trigger"), opening:
        pass


def test_the_documented_tests_pass_in_a_project_with_no_other_plugin(folder):
    page = (EXAMPLES.parents[1] / "docs" / "testing.md").read_text()
    conftest, *tests = re.findall(r"(?s)```python\n(.*?)```", page)
    folder.write(conftest, "conftest.py")
    folder.write("\n".join(tests), "test_shop.py")
    folder.write((EXAMPLES / "tea_shop.py").read_text(), "tea_shop.py")
    folder.write(HOURS + 'expect.says = "nine"', "scenarios/good.toml")
    folder.write(HOURS + 'expect.says = "noon"', "scenarios/bad.toml")
    command, alone = [sys.executable, "-m", "pytest", "-q"], {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(command, cwd=folder.path, env=alone, capture_output=True, text=True)
    assert "1 failed, 4 passed" in run.stdout, run.stdout
    assert 'step 1: expected it to say "noon"' in run.stdout


def test_trilogue_neither_needs_pytest_nor_plugs_into_it():
    program = "import sys, trilogue.testing; sys.exit('pytest' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    assert not metadata.distribution("trilogue").entry_points.select(group="pytest11")


@pytest.mark.parametrize("route", [{}, {"kind": "group", "mention": True}])
def test_by_default_the_customer_is_someone_whom_the_route_answers(route):
    with open_rehearsal(at_nine, route=route | {"allow_from": ["ann"]}) as chat:
        assert chat.say("When do you open?", mention=True) == ["At nine."]
