"""Reads what Telegram pushes to a webhook: one update in each request."""

from collections.abc import Sequence

from trilogue.domain.messages import Page
from trilogue.transports.webhook import Hook, Push, Receiver, expect

from .updates import page_of


class TelegramDialect:
    def verify(self, push: Push, hook: Hook) -> None:
        expect(push.headers.get("x-telegram-bot-api-secret-token"), hook.secret.reveal())

    def read(self, push: Push, receiver: Receiver) -> Sequence[Page]:
        # A forced source is only a label here: the chat's id alone names the conversation.
        page = page_of([push.json()], receiver.identity, push.now)
        return [] if page.is_empty else [page]
