"""Agentpush, through the contract suite: its webhook in, and its MCP server out."""

import itertools

from tests.fakes.agentpush import TOKEN, FakeAgentpush
from tests.fakes.generic import SECRET, signature
from trilogue import McpServer
from trilogue.testing.contract import Contract, WebhookAdapter
from trilogue.transports.agentpush import AgentpushTransport


class Agentpush(WebhookAdapter):
    transport = AgentpushTransport()

    async def start(self, network):
        self.secrets, self.environ = {"secret": SECRET}, {"PUSH_TOKEN": TOKEN}
        self.lacks = {"identity": "The credentials are the server's, and not the account's"}
        self.ids = itertools.count()
        self.fake = await network.enter(FakeAgentpush().running())
        self.server = McpServer(url=f"{await network.serve(self.fake)}/mcp", token_env="PUSH_TOKEN")
        return {}

    def compose(self, text):
        return {"channel": "sms", "from": "42", "text": text, "messageId": next(self.ids)}

    def sign(self, body):
        return {"x-agentpush-signature": signature(body)}

    def received(self):
        return self.fake.texts

    def received_files(self):
        return self.fake.files

    def issued_secrets(self):
        return [TOKEN]

    def refuse(self, explanation):
        self.fake.answers["send_message"].append({"status": "failed", "error": explanation})

    def limit_rate(self, seconds):
        self.fake.limited_for = seconds

    def revoke(self):
        self.fake.token = "another"


class TestAgentpush(Contract):
    adapter = Agentpush
