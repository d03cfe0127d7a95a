"""The contract against the fake homeserver. tests/real runs it against Synapse."""

from starlette.responses import JSONResponse

from tests.fakes.matrix import FakeMatrix, text
from trilogue.testing.contract import Adapter, Contract
from trilogue.transports.matrix import MatrixTransport


class Matrix(Adapter):
    transport = MatrixTransport()
    longest_text = 65_536

    async def start(self, network):
        self.fake = FakeMatrix()
        self.fake.echoes = True
        self.secrets = {"token": self.fake.token}
        return {"base_url": await network.serve(self.fake)}

    def compose(self, body):
        return text(body)

    def compose_file(self, name, data):
        return text(name, msgtype="m.file", url=self.fake.hold(data))

    def deliver(self, message):
        self.fake.post(message)

    def received(self):
        texts = (content for content in self.fake.sent if content["msgtype"] == "m.text")
        return [content.get("formatted_body", content["body"]) for content in texts]

    def received_files(self):
        return [self.fake.media[content["url"]] for content in self.fake.sent if "url" in content]

    def refuse(self, explanation):
        self.fake.overrides["send"].append(JSONResponse({"error": explanation}, 403))

    def limit_rate(self, seconds):
        self.fake.overrides["send"].append(JSONResponse({"retry_after_ms": seconds * 1000}, 429))

    def revoke(self):
        self.fake.token = None


class TestMatrix(Contract):
    adapter = Matrix
