"""Telegram, through the Bot API: by long polling, or by a webhook."""

from .connection import TelegramTransport
from .options import TelegramOptions

__all__ = ["TelegramOptions", "TelegramTransport"]
