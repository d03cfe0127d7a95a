"""The Events API: what Slack pushes to a webhook."""

import json
from collections.abc import Sequence

import attrs

from trilogue.domain.messages import Page
from trilogue.transports.loose import Loose
from trilogue.transports.webhook import (
    BadSignature,
    Challenge,
    Hook,
    Malformed,
    Push,
    Receiver,
    expect,
    sign,
)

from .events import Bot, message_in, seconds, translate

REPLAY_WINDOW = 300


class SlackDialect:
    def verify(self, push: Push, hook: Hook) -> None:
        timestamp = push.headers.get("x-slack-request-timestamp", "")
        if not (signed_at := seconds(timestamp)):
            raise BadSignature("missing_timestamp")
        digest = sign(hook.secret, f"v0:{timestamp}:".encode() + push.body)
        expect(push.headers.get("x-slack-signature"), f"v0={digest.hex()}")
        if abs(push.now - signed_at) > REPLAY_WINDOW:
            raise BadSignature("stale_timestamp")

    def read(self, push: Push, receiver: Receiver) -> Challenge | Sequence[Page]:
        envelope = push.json()
        if envelope["type"].text == "url_verification":
            if not (challenge := envelope["challenge"].text):
                raise Malformed("missing_challenge")
            return Challenge(json.dumps({"challenge": challenge}).encode())
        bot = Bot.of(receiver.identity) if receiver.identity.id else _installed(envelope)
        if not (message := message_in(envelope, bot)):
            return []
        rows = translate(message, message["channel"].text, bot, {}, push.now)
        if rows and receiver.source:
            chat = receiver.address(receiver.source, rows[0].sender_id).conversation
            rows = [attrs.evolve(row, conversation=chat) for row in rows]
        return [Page(rows)] if rows else []


def _installed(envelope: Loose) -> Bot:
    """The bot that an event is for, as far as the event tells."""
    bots = (Bot(a["user_id"].text) for a in envelope["authorizations"].elements if a["is_bot"])
    return next(bots, Bot())
