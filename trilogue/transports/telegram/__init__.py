"""Telegram, through the Bot API and long polling."""

from .connection import TelegramOptions, TelegramTransport

__all__ = ["TelegramOptions", "TelegramTransport"]
