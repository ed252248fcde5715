"""Feishu and Lark, as the bot of an organisation's own app with a long connection."""

from pactive_adapters.channels.feishu.channel import FeishuChannel

__all__ = ["FeishuChannel"]
