"""The webhook: a channel that takes events by HTTP, and posts nothing."""

from pactive_adapters.channels.webhook.channel import WebhookChannel

__all__ = ["WebhookChannel"]
