"""A model on both sides. With MODEL_URL set, it is the one at that OpenAI-compatible server."""

import os

import pytest

from trilogue import Preset
from trilogue.testing import ScriptedModel, assert_scenario

pytestmark = pytest.mark.real

URL = os.environ.get("MODEL_URL")
SCENARIO = """
timeout = "10m"

[customer]
persona = "A talkative tea drinker who always has one more question."
goal = "Learn when the shop opens, and what it sells."
max_messages = 3

[expect]
silent = false
max_turns = 3
"""


def talker(line, instructions=""):
    model = f"openai:{os.environ.get('MODEL_NAME', 'local')}"
    return Preset(
        model=model if URL else ScriptedModel(lambda request: line),
        base_url=URL,
        instructions=instructions,
        reply="final-text",
        context_window=4096,
        max_output_tokens=30,
    )


def test_two_models_that_never_stop_talking_are_ended_by_a_limit(tmp_path):
    (path := tmp_path / "talkative.toml").write_text(SCENARIO)
    agent = talker("Anything else?", "You answer for a tea shop that is open from nine to six.")
    presets = {"customer": talker("One more question.")}
    [run] = assert_scenario(path, agent, presets=presets, mock_clock=not URL).runs
    print(run.transcript)
    said = [line.role for line in run.lines if line.role != "tool"]
    assert said == ["customer", "agent"] * 3 + ["note"]
    assert run.lines[-1].text == "A limit ended the chat. It reached its message limit, 3."
