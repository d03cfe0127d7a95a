"""The main job, told once for every platform: `trilogue serve` answers Ann, through a crash.

A `platform` plays Ann's side. It has the account's `name`, `url` and `token`, her `id`, the ids of
the `direct` and `group` chats, `say(chat, text, mention=False)` and `received(chat)`.
"""

import contextlib
import functools
import itertools
import os

import trio

from tests.fakes.daemon import run_daemon
from tests.fakes.models import FakeOpenAI
from tests.fakes.server import serve
from tests.transports.support import until

CONFIG = """
data_dir = "data"

[server]
listen = "127.0.0.1:0"

[presets.support]
model = "openai:{model}"
base_url = "{model_url}"
api_key_env = "MODEL_KEY"
instructions = "You answer for a bakery. It opens at nine, sells rye bread and delivers. Be brief."
reply = "final-text"
context_window = 4096
max_output_tokens = 80

[accounts.shop]
platform = "{platform.name}"
token_env = "SHOP_TOKEN"
base_url = "{platform.url}"

[[routes]]
account = "shop"
kind = "direct"
preset = "support"
pause_on_human_reply = "30m"

[[routes]]
account = "shop"
kind = "group"
preset = "support"
mention = true
"""

INTERRUPTED = "Do you deliver?"
PATIENCE = 300  # Enough for a real model on a busy processor.


class ScriptedAnswers:
    """Numbers its answers, parrots a label as small models do, and hangs once, for the crash."""

    def __init__(self):
        self.hung = trio.Event()
        self._numbers = itertools.count(1)

    async def __call__(self, request):
        if INTERRUPTED in request.last_text and not self.hung.is_set():
            self.hung.set()
            await trio.sleep_forever()
        return f"[counterpart Ann] Answer {next(self._numbers)}"


@contextlib.asynccontextmanager
async def configured(folder, platform, model_url=None):
    """Yield a function that runs the daemon, and the script unless the model is a real one."""
    script = None if model_url else ScriptedAnswers()
    async with contextlib.nullcontext(model_url) if model_url else serve(FakeOpenAI(script)) as url:
        model = os.environ.get("MODEL_NAME", "default")
        config = folder / "trilogue.toml"
        config.write_text(CONFIG.format(platform=platform, model=model, model_url=url))
        env = {"SHOP_TOKEN": platform.token, "MODEL_KEY": "unused"}
        yield functools.partial(run_daemon, config, env), script


async def listed(daemon, operation, chat):
    return (await daemon.call(operation, account="shop", conversation=chat))["items"]


async def stored(daemon, chat, text):
    """Wait until the chat's history has this text, and return that message."""

    async def find():
        return [m for m in await listed(daemon, "history_list", chat) if m["text"] == text]

    return (await until(find))[0]


async def answered(daemon, chat, text):
    """Wait until `text` is stored, every turn has ended and every reply has settled."""
    await stored(daemon, chat, text)

    async def is_quiet():
        if any(m["stage"] == "waiting" for m in await listed(daemon, "history_list", chat)):
            return False
        session = (await listed(daemon, "generation_list", chat))[-1]
        [last] = (await daemon.call("session_log", session=session["id"], limit=1))["items"]
        states = {reply["state"] for reply in await listed(daemon, "outbox_list", chat)}
        return last["kind"] == "end" and states.isdisjoint({"pending", "dispatching"})

    await until(is_quiet, timeout=PATIENCE, interval=0.1)


async def tell(folder, platform, model_url=None):
    direct, group = platform.direct, platform.group
    written = ["When do you open?", INTERRUPTED, *(f"Add loaf {n}, please." for n in range(1, 31))]
    async with configured(folder, platform, model_url) as (start, script):
        async with start() as killed:
            await platform.say(direct, written[0])
            await answered(killed, direct, written[0])
            assert len(await platform.received(direct)) == 1

            await stored(killed, group, await platform.say(group, "Good morning, all."))
            assert await listed(killed, "generation_list", group) == []
            question = await platform.say(group, "do you sell rye bread?", mention=True)
            await answered(killed, group, question)

            await platform.say(direct, INTERRUPTED)
            await stored(killed, direct, INTERRUPTED)
            if script:
                await until(script.hung.is_set)
            await killed.kill()

        for text in written[2:]:
            await platform.say(direct, text)

        async with start() as daemon:
            await answered(daemon, direct, written[-1])
            history = await listed(daemon, "history_list", direct)
            outboxes = {chat: await listed(daemon, "outbox_list", chat) for chat in (direct, group)}
            customers = (await daemon.call("customer_list", account="shop"))["items"]
            assert await daemon.terminate() == 0

    from_ann = [message for message in history if message["sender"]["id"] == platform.id]
    assert [(m["text"], m["stage"]) for m in from_ann] == [(text, "submitted") for text in written]
    assert {m["sender"]["kind"] for m in history if m not in from_ann} == {"ai"}
    assert {(c["conversation"], c["kind"], c["paused"], *c["flags"]) for c in customers} == {
        (direct, "direct", False),
        (group, "group", False),
    }
    for chat, outbox in outboxes.items():
        received = await platform.received(chat)
        print(f"Ann received in {chat}: {received}")
        assert [(r["text"], r["state"]) for r in outbox] == [(text, "sent") for text in received]
        assert not any("[counterpart" in text for text in received)
        assert not script or len(set(received)) == len(received)
    assert len(outboxes[group]) == 1
    assert len(outboxes[direct]) in (2, 3)  # The backlog may join the turn that was cut short.
    assert platform.token not in killed.output + daemon.output
