"""Decisions about tasks: defining, editing and pausing them."""
