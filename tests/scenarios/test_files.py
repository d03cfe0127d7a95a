"""Mistakes in a scenario file, and the ways in which people save one."""

import re

import attrs
import pytest

from tests.scenarios.support import EXAMPLES, HOURS
from trilogue import Route, TrilogueError
from trilogue.simulation.scenarios import scenario
from trilogue.simulation.scenarios.reading import load
from trilogue.testing import scenario_files

GOOD = HOURS + 'expect.says = "nine"\n'
DOCS = (EXAMPLES.parents[1] / "docs" / "scenarios.md").read_text()


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('nmae = "x"\n' + GOOD, "Unknown key 'nmae'. Did you mean 'name'?"),
        (
            GOOD + '[[steps]]\ncostumer = "x"',
            "[[steps]] number 2: Unknown key 'costumer'. Did you mean 'customer'?",
        ),
        (
            HOURS + 'expect.sais = "x"',
            "[[steps]] number 1: expect: Unknown key 'sais'. Did you mean 'says'?",
        ),
        (
            HOURS + 'says = "x"',
            "[[steps]] number 1: Unknown key 'says'. Did you mean 'expect.says'?",
        ),
        (
            GOOD + "[expect]\nhand_off = true",
            "[expect]: Unknown key 'hand_off'. Did you mean 'handoff'?",
        ),
        (
            GOOD + '[expect]\nnever_calls = "im_handof"',
            "[expect]: There is no tool 'im_handof'. Did you mean 'im_handoff'?",
        ),
        (
            GOOD + '[route]\naccount = "shpo"',
            "[route]: No route has the account 'shpo'. Did you mean 'shop'?",
        ),
        (
            GOOD + '[route]\nkind = "group"',
            "[route]: 'shop' has no group route. Did you mean kind = 'direct'?",
        ),
        (
            GOOD + "[route]\ntarget = 12354",
            "[route]: No direct route of 'shop' has the target '12354'. Did you mean '12345'?",
        ),
        (
            GOOD + 'from = "anne"\n[members]\nann = "Ann"',
            "[[steps]] number 1: 'anne' is not in [members]. Did you mean 'ann'?",
        ),
        (
            HOURS + 'expect.judge = "Kind"',
            "judge_preset: There is no preset 'judge'. Known: tested.",
        ),
        (HOURS, "It checks nothing."),
        ("", "A scenario has either [[steps]], or a [customer]"),
        (HOURS + 'expect.says = " "', "[[steps]] number 1: expect: Bad value for 'says'"),
        (
            HOURS + "expect.never_says = []",
            "[[steps]] number 1: expect: Bad value for 'never_says'",
        ),
        (
            HOURS + 'expect.matches = "("',
            "[[steps]] number 1: expect: Bad value for 'matches': not a regular",
        ),
        (GOOD + "pause = true", "[[steps]] number 1: A step does one thing"),
        (GOOD.replace("[[steps]]", "[steps]"), "Write each entry under a [[steps]] of its own"),
        pytest.param(GOOD * 201, "It has more than 200 [[steps]].", id="long"),
        pytest.param("#" * 2**21, "The file is larger than 1 MiB.", id="large"),
        (GOOD.encode("utf-16"), "The file is not UTF-8."),
        (GOOD.replace("nine", "caf\xe9").encode("cp1252"), "The file is not UTF-8."),
        (
            GOOD.replace('"nine"', "\u201cnine\u201d"),
            "Not valid TOML: Invalid value (at line 3, column 15). Retype the left double quot",
        ),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(folder, text, error):
    routes = [Route(account="shop", kind="direct", target=each) for each in ("all", "12345")]
    with pytest.raises(TrilogueError) as caught:
        folder.passes(text, routes=routes)
    assert caught.value.message.startswith(f"{folder.path / 'a.toml'}: {error}")


def test_a_bad_line_of_history_is_named(folder):
    folder.write("\n{", "old.jsonl")
    with pytest.raises(TrilogueError, match=r"a\.toml: history_file .*old\.jsonl: Line 2"):
        load(folder.write('history_file = "old.jsonl"\n' + GOOD))


@pytest.mark.parametrize("ending", ["\r\n", "\r", " \t\n\n"])
def test_line_endings_and_a_byte_order_mark_change_nothing(folder, ending):
    clean = load(folder.write(GOOD))
    assert load(folder.write(GOOD.replace("\n", ending).encode("utf-8-sig"))) == clean


def test_a_folder_gives_its_scenarios_however_windows_named_them(folder):
    wanted = [folder.write("", name) for name in ("A.TOML", "b.toml.txt", "sub/c.toml")]
    for name in ("trilogue.toml", "._b.toml", ".git/d.toml", "notes.txt", "empty/old.jsonl"):
        folder.write("", name)
    assert scenario_files(folder.path, wanted[0]) == wanted
    with pytest.raises(TrilogueError, match="holds no scenario"):
        scenario_files(folder.path / "empty")


def test_the_docs_name_every_key_and_their_scenarios_load(folder):
    tables = "Expect", "Step", "Earlier", "WantedRoute", "Customer", "Settings"
    keys = [key for table in tables for key in attrs.fields_dict(getattr(scenario, table))]
    assert [key for key in keys if f"`{key.rstrip('_')}`" not in DOCS] == []
    shown = [text for text in re.findall(r"(?s)```toml\n(.*?)```", DOCS) if "expect" in text]
    assert len([load(folder.write(text)) for text in shown]) >= 2
