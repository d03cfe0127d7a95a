"""The contract suite, on Wangwang."""

from starlette.responses import JSONResponse

from tests.fakes.wangwang import LONGEST, FakeWangwang
from trilogue.testing.contract import Adapter, Contract
from trilogue.transports.wangwang import WangwangTransport


class Wangwang(Adapter):
    transport = WangwangTransport()
    longest_text = LONGEST

    async def start(self, network):
        self.fake = FakeWangwang()
        self.secrets = {"access_key_secret": self.fake.secret}
        self.fake.say("An old message, which proves the merchant", "c0", "b0", msgTime=1000)
        return self.fake.options(await network.serve(self.fake))

    def compose(self, text):
        return self.fake.compose(text)

    def deliver(self, message):
        self.fake.push(message)

    def received(self):
        return self.fake.texts()

    def refuse(self, explanation):
        refusal = {"code": "BLOCKED", "message": explanation}
        self.fake.overrides["messages"].append(JSONResponse(refusal))

    def limit_rate(self, seconds):
        self.fake.overrides["messages"].append(JSONResponse({}, 429, {"retry-after": str(seconds)}))

    def revoke(self):
        self.fake.lapsed = "CREDENTIAL_REVOKED"


class TestWangwang(Contract):
    adapter = Wangwang
