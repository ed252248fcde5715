"""Codex as a host."""

from pactive_adapters import extras
from pactive_core.adapter import HeadlessHost


class Codex(HeadlessHost):
    name = "codex"

    def lacks(self) -> str | None:
        lack = extras.lack_of("mcp")
        return lack and f"the model gets no pactive tools, since {lack}"
