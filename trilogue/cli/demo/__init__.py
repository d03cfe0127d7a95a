"""`trilogue demo`: the real runtime, with a scripted platform, customers and model."""

import logging
import sys
import tempfile

import rich.console
import trio

from trilogue import open_runtime
from trilogue.agents.preset import Preset
from trilogue.domain.accounts import Account
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.routes import Route
from trilogue.testing import ScriptedModel

from ..logs import configure_logging
from .cast import Cupboard, Platform, shop_assistant
from .scenes import ACCOUNT, a_correction, a_takeover
from .transcript import Transcript

_DEADLINE = 60


async def run() -> None:
    configure_logging(sys.stderr, logging.ERROR)
    transcript = Transcript(rich.console.Console(highlight=False))
    platform, cupboard = Platform(), Cupboard()
    transcript.title(
        "Trilogue: the Looking-Glass Tea Shop",
        "The customers, the model and the platform are scripted.\n"
        "The runtime is the real one, and each checked line is read back from it.",
    )
    with tempfile.TemporaryDirectory(prefix="trilogue-demo-") as folder:
        async with open_runtime(
            folder,
            accounts={ACCOUNT: Account(platform.platform)},
            routes=[Route(account=ACCOUNT, kind="direct", preset="assistant")],
            presets={
                "assistant": Preset(model=ScriptedModel(shop_assistant), tools=[cupboard.find_tea])
            },
            transports=[platform],
        ) as runtime:
            with trio.move_on_after(_DEADLINE) as scenes:
                await a_correction(runtime, platform, cupboard, transcript)
                await a_takeover(runtime, platform, transcript)
    if scenes.cancelled_caught or not transcript.all_held:
        raise TrilogueError(Code.RUNTIME_FAILED, "The demo did not go as scripted, which is a bug.")
    transcript.closing("To put an agent on your own account, run", "trilogue init")
