"""Codex as a host."""

from pactive_core.adapter import HeadlessHost


class Codex(HeadlessHost):
    name = "codex"
