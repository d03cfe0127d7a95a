from pathlib import Path

import attrs
import pytest

from trilogue import Preset
from trilogue.testing import ScriptedModel, assert_scenario

EXAMPLES = Path(__file__).parents[2] / "examples" / "scenarios"
HOURS = '[[steps]]\ncustomer = "When do you open?"\n'
CONFIG = """
[presets.support]
agent = "tests.scenarios.support:{agent}"

[accounts.shop]
platform = "telegram"
token_env = "UNSET_TOKEN"

[[routes]]
account = "shop"
kind = "direct"
preset = "support"
"""


async def at_nine(turn):
    return "At nine."


async def at_ten(turn):
    return "At ten."


async def echo(turn):
    return turn.text


def scripted(script, **options):
    return Preset(model=ScriptedModel(script), **options)


@attrs.frozen
class Folder:
    path: Path

    def write(self, text, name="a.toml"):
        (file := self.path / name).parent.mkdir(exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def configure(self, agent="at_nine"):
        return self.write(CONFIG.format(agent=agent), "trilogue.toml")

    def passes(self, text, agent=at_nine, **settings):
        return assert_scenario(self.write(text), agent, **settings)

    def fault(self, text, agent=at_nine, **settings):
        """The outcome, and all that is said of it."""
        with pytest.raises(AssertionError) as caught:
            self.passes(text, agent, **settings)
        return str(caught.value).split("a.toml: ", 1)[1]
