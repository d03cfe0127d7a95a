import re
from functools import partial
from pathlib import Path

import trio

MANUAL = Path(__file__).parents[2] / "docs" / "supervision.md"


def test_the_example_prints_what_the_manual_says(autojump_clock, monkeypatch, capsys):
    code, output = re.findall(r"```\w+\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    monkeypatch.setattr(trio, "run", partial(trio.run, clock=autojump_clock))
    exec(code, {})
    assert capsys.readouterr().out == output
