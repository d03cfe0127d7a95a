"""The contract, by long polling and by webhook."""

from starlette.responses import JSONResponse

from tests.fakes.telegram import ANN, FakeTelegram
from tests.fakes.telegram_rules import Refusal
from trilogue.testing.contract import Adapter, Contract, WebhookAdapter
from trilogue.transports.telegram import TelegramTransport


class Polled(Adapter):
    transport = TelegramTransport()

    async def start(self, network):
        self.api = FakeTelegram()
        self.secrets = {"token": self.api.token}
        return {"base_url": await network.serve(self.api)}

    def compose(self, text):
        self.api.say(ANN, text)
        return self.api.unconfirmed.pop()

    def compose_file(self, name, data):
        self.api.share(ANN, "document", data, name=name)
        return self.api.unconfirmed.pop()

    def deliver(self, message):
        self.api.push(message=message["message"])

    def received(self):
        return self.api.texts(ANN["id"])

    def received_files(self):
        return [upload.data for _, upload, _ in self.api.uploads(ANN["id"])]

    def refuse(self, explanation):
        self._turn_away(Refusal(400, explanation))

    def limit_rate(self, seconds):
        self._turn_away(Refusal(429, "Too Many Requests", retry_after=seconds))

    def revoke(self):
        self.api.token = None

    def _turn_away(self, refusal):
        response = JSONResponse(refusal.body, refusal.status, refusal.headers)
        self.api.overrides["sendMessage"].append(response)


class Pushed(WebhookAdapter, Polled):
    async def start(self, network):
        options = await super().start(network)
        self.secrets["webhook_secret"] = "fake-webhook-secret"
        return options | {"webhook_url": network.webhook_url}

    def sign(self, body):
        return {"X-Telegram-Bot-Api-Secret-Token": self.api.webhook_secret}


class TestPolling(Contract):
    adapter = Polled


class TestWebhook(Contract):
    adapter = Pushed
