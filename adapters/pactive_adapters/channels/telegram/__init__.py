"""Telegram, through the Bot API's long polling and python-telegram-bot."""

from pactive_adapters.channels.telegram.channel import TelegramChannel

__all__ = ["TelegramChannel"]
