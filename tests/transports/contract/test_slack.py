"""Slack against the contract: once over Socket Mode, and once over the Events API."""

import re

from tests.fakes.slack import ANN, DIRECT, FakeSlack, envelope, failure, rate_limit
from trilogue.testing.contract import Adapter, Contract, WebhookAdapter
from trilogue.transports.slack import SlackTransport
from trilogue.transports.slack.text import escape


class Workspace:
    transport = SlackTransport()
    longest_text = 40_000

    async def start(self, network):
        self.fake = FakeSlack()
        self.secrets = {name: getattr(self.fake, name) for name in ("token", self.way_in)}
        return {"base_url": await network.serve(self.fake)}

    def compose(self, text):
        return self._event(escape(text))

    def compose_file(self, name, data):
        return self._event("", files=[self.fake.add_file(name, data)])

    def _event(self, text, **fields):
        event = self.fake.write(ANN, DIRECT, text, **fields)
        self.fake.messages.pop()  # So that only a delivery can bring it, and not history.
        return envelope(event)

    def received(self):
        texts = [re.sub(r"<[^>]*>", "(live)", message["text"]) for message in self.fake.sent]
        return [
            t.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") for t in texts if t
        ]

    def received_files(self):
        shared = [file["id"] for message in self.fake.sent for file in message.get("files", ())]
        return [self.fake.files[file_id][1] for file_id in sorted(shared)]

    def refuse(self, explanation):
        self.fake.overrides["chat.postMessage"].append(failure("is_archived", explanation))

    def limit_rate(self, seconds):
        self.fake.overrides["chat.postMessage"].append(rate_limit(seconds))

    def revoke(self):
        self.fake.token = self.fake.app_token = None

    def issued_secrets(self):
        return self.fake.tickets


class SocketMode(Workspace, Adapter):
    way_in = "app_token"

    def deliver(self, message):
        self.fake.push(message)


class EventsApi(Workspace, WebhookAdapter):
    signs_time = True

    way_in = "signing_secret"

    def sign(self, body):
        return self.fake.sign(body)


class TestSocketMode(Contract):
    adapter = SocketMode


class TestEventsApi(Contract):
    adapter = EventsApi
