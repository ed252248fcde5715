"""Text from people, models and outside: its limits, its secrets and its quoting."""
