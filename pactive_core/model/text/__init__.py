"""Text from people, models and strangers: its limits, its secrets and its quoting."""
