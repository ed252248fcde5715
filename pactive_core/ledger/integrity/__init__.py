"""Finds out when the log is damaged, older than a send, or a copy, and rewrites it."""
