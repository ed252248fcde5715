"""The chat services and the webhook, one module or folder each."""
