"""Decisions about memory."""
