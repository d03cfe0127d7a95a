"""The generic and native platforms, through the contract suite."""

import itertools

from starlette.responses import JSONResponse, Response

from tests.fakes.generic import SECRET, FakeBridge, signature
from trilogue.testing.contract import Contract, WebhookAdapter
from trilogue.transports.generic import GenericTransport, NativeTransport


class Generic(WebhookAdapter):
    transport = GenericTransport()
    longest_text = 1600
    deduplicates = False

    async def start(self, network):
        self.secrets = {"secret": SECRET}
        self.lacks = {"identity": "The receiver is only ever sent messages"}
        self.ids = itertools.count()
        self.fake = FakeBridge(max_length=self.longest_text, deduplicates=self.deduplicates)
        url = await network.serve(self.fake)
        return {"url": url, "max_length": self.longest_text, "deduplicates": self.deduplicates}

    def compose(self, text):
        return {"channel": "sms", "from": "42", "text": text, "id": next(self.ids)}

    def sign(self, body):
        return {"x-agentproto-signature": signature(body)}

    def received(self):
        return self.fake.texts

    def received_files(self):
        return self.fake.files

    def refuse(self, explanation):
        self.fake.answers.append(JSONResponse({"error": explanation}, 422))

    def limit_rate(self, seconds):
        self.fake.answers.append(Response("", 429, {"retry-after": str(seconds)}))

    def revoke(self):
        self.fake.secret = "another"


class DeduplicatingNative(Generic):
    transport = NativeTransport()
    deduplicates = True

    def compose(self, text):
        return {"source": "sms", "contact_ref": "42", "text": text, "message_id": next(self.ids)}


class TestGeneric(Contract):
    adapter = Generic


class TestDeduplicatingNative(Contract):
    adapter = DeduplicatingNative
