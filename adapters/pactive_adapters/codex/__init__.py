"""Codex CLI, headless, through its app server."""
