"""The contract, for a DingTalk robot in a direct chat."""

from tests.fakes.dingtalk_robot import ANN, FakeDingTalk, callback, error
from trilogue.testing.contract import Adapter, Contract
from trilogue.transports.dingtalk_robot import DingTalkRobotTransport


class Robot(Adapter):
    transport = DingTalkRobotTransport()
    longest_text = 15_000
    hints_delay = False

    async def start(self, network):
        self.fake = FakeDingTalk()
        self.secrets = {"client_secret": self.fake.client_secret}
        return {"client_id": self.fake.client_id, "base_url": await network.serve(self.fake)}

    def compose(self, text):
        return callback(text)

    def compose_file(self, name, data):
        content = {"fileName": name, "downloadCode": self.fake.hold(data)}
        return callback(msgtype="file", content=content)

    def deliver(self, message):
        self.fake.push(message)

    def received(self):
        return self.fake.texts(ANN)

    def received_files(self):
        files = (param for _, key, param in self.fake.sent if key == "sampleFile")
        return [self.fake.uploads[file["mediaId"]][2] for file in files]

    def refuse(self, explanation):
        self.fake.overrides["batchSend"].append(error("bot.stopped", message=explanation))

    def limit_rate(self, seconds):
        self.fake.overrides["batchSend"].append(error("send.too.fast"))

    def revoke(self):
        self.fake.client_secret = "another"
        self.fake.tokens.clear()

    def issued_secrets(self):
        return self.fake.issued


class TestDingTalkRobot(Contract):
    adapter = Robot
