"""`Dialect`, the base class, which serves an agent of which nothing special is known."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from pactive_adapters.acp.protocol import Request, Update

if TYPE_CHECKING:
    from acp.core import ClientSideConnection

    from pactive_adapters.acp.listener import Listener


class Dialect:
    """The steps at which the client does more for one agent than the protocol asks."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def prepare(self) -> list[str]:
        """Set the variables that the agent inherits, and return more arguments for it."""
        return []

    def scratch_file(self, name: str, text: str) -> Path:
        """Write a file for the agent, in a folder that goes when the client ends."""
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="pactive-acp-")
        (file := Path(self._folder.name, name)).write_text(text)
        return file

    async def bring_here(self, session_id: str) -> None:
        """Make a conversation that began in another folder go on in this one."""

    async def checked(self, agent: "ClientSideConnection", session_id: str, prompt: str) -> str:
        """Return the prompt as it is to be sent, or raise `CannotRun` if it must not be."""
        return prompt

    def follow(self, session_id: str, listener: "Listener") -> None:
        """From now on, tell the listener of the agent's requests to the model."""

    def read_thought(self, text: str, listener: "Listener") -> None:
        """Take in a thought, which may be the agent's own remark."""

    def read_context_size(self, tokens: int, listener: "Listener") -> None:
        """Take in how many tokens the conversation has now."""

    async def corrected(self, end: Update) -> Update:
        """Return the turn's end, with what the agent's reply left out."""
        return end

    def close(self) -> None:
        """Take in what the agent left when it exited."""
