"""WeCom, as an intelligent robot in its long-connection mode."""

from pactive_adapters.channels.wecom.channel import WeComChannel

__all__ = ["WeComChannel"]
