import re
from typing import ClassVar

from markdown_it import MarkdownIt

from tests.fakes import dws
from tests.transports.support import until
from trilogue.testing.contract import Adapter, Contract
from trilogue.transports.dingtalk import DingTalkTransport

SEND = "chat message send"


class DingTalk(Adapter):
    longest_text = dws.LONGEST_TEXT
    lag = 0.02
    lacks: ClassVar = {
        "redelivery": "dws takes no acknowledgement, and cannot rewind",
        "connections": "the link is inside dws",
        "rate limits": "dws is not known to report them",
    }

    async def start(self, network):
        self.transport = DingTalkTransport()
        self.fake = await network.enter(dws.installed(network.folder))
        return self.fake.options

    def compose(self, text):
        return self.fake.event(text)

    async def deliver(self, message):
        await until(lambda: self.fake.listeners)
        await self.fake.emit(message)

    def received(self):
        return [_as_shown(text) for text in self.fake.texts]

    def refuse(self, explanation):
        self.fake.next_run(SEND, {"success": False, "message": explanation})

    async def revoke(self):
        self.fake.auth = {"authenticated": False}
        await self.fake.end_streams()

    def issued_secrets(self):
        return [dws.NOISE]

    def lose_answer(self, word):
        async def send_and_crash(run):
            self.fake.sent.append(run.flags)
            return 5

        self.fake.scripts[SEND] = [send_and_crash]


def _as_shown(content):
    blocks = MarkdownIt().parse(re.sub(r"<@\w+>", "[ping]", content))
    return "\n\n".join(
        "".join("\n" if each.type == "hardbreak" else each.content for each in block.children)
        if block.children
        else block.content
        for block in blocks
        if block.content
    )


class TestDingTalk(Contract):
    adapter = DingTalk
