"""The contract suite, on WhatsApp."""

from tests.fakes.whatsapp import ANN, NUMBER_ID, FakeWhatsApp, Refusal
from trilogue.testing.contract import Contract, WebhookAdapter
from trilogue.transports.whatsapp import WhatsAppTransport


class WhatsApp(WebhookAdapter):
    transport = WhatsAppTransport()
    hints_delay = False

    async def start(self, network):
        self.fake = FakeWhatsApp()
        self.secrets = {"token": self.fake.token, "app_secret": self.fake.app_secret}
        return {"base_url": await network.serve(self.fake), "phone_number_id": NUMBER_ID}

    def compose(self, text):
        return self.fake.say(ANN, text)

    def compose_file(self, name, data):
        return self.fake.share(ANN, name, data)

    def sign(self, body):
        return self.fake.sign(body)

    def received(self):
        return self.fake.texts

    def received_files(self):
        return self.fake.files

    def refuse(self, explanation):
        self.fake.overrides["messages"].append(Refusal(131030, explanation).response)

    def limit_rate(self, seconds):
        self.fake.overrides["messages"].append(Refusal(130429).response)

    def revoke(self):
        self.fake.token = None


class TestWhatsApp(Contract):
    adapter = WhatsApp
