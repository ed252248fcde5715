"""DingTalk, as the bot of an organisation's own app in Stream mode."""

from pactive_adapters.channels.dingtalk.channel import DingTalkChannel

__all__ = ["DingTalkChannel"]
