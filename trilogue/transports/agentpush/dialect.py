"""Agentpush's webhook: flat messages, and a handshake."""

import json
from collections.abc import Sequence

from trilogue.domain.messages import Page
from trilogue.transports.generic.dialect import FlatDialect
from trilogue.transports.webhook import Challenge, Hook, Malformed, Push, Receiver

_MESSAGES = FlatDialect(
    header="x-agentpush-signature", source=("channel",), contact=("from",), id=("messageId",)
)


class AgentpushDialect:
    def verify(self, push: Push, hook: Hook) -> None:
        _MESSAGES.verify(push, hook)

    def read(self, push: Push, receiver: Receiver) -> Challenge | Sequence[Page]:
        body = push.json()
        if body["text"].text or not body["challenge"]:
            return _MESSAGES.read(push, receiver)
        if not (challenge := body["challenge"].text):
            raise Malformed("missing_challenge")
        return Challenge(json.dumps({"challenge": challenge}).encode())
