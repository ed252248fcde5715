"""An assistant's seat in the fleet, as its binding stores it."""

from datetime import datetime
from hashlib import sha256
from typing import Literal

import msgspec

from pactive_adapters.herdr.client import Herdr, Pane
from pactive_core.model.slices.assistants import Binding

ADAPTER = "herdr"


class Seat(msgspec.Struct, frozen=True, rename="camel"):
    pane_id: str
    """Only a hint: after a restart, herdr may give it to another pane."""
    agent_name: str
    host: str
    surface: Literal["pane", "tab"]
    tab_id: str
    bound_at: datetime
    socket: str | None
    terminal_id: str
    timeout_ms: int
    args: tuple[str, ...] = ()

    @classmethod
    def of(cls, binding: Binding) -> "Seat":
        return msgspec.convert(binding.options, cls)

    def binding(self, herdr: Herdr, has_plugin: bool) -> Binding:
        options = msgspec.json.decode(msgspec.json.encode(self))
        return Binding(
            ADAPTER, herdr.command, options, pane=self.agent_name if has_plugin else None
        )

    def holds(self, agent: Pane) -> bool:
        """For the agent that has our name: after a restart, only its kind shows that it is ours."""
        return agent.agent == self.host or (
            agent.terminal_id == self.terminal_id and not agent.agent
        )


def herdr_of(binding: Binding) -> Herdr:
    assert binding.command
    return Herdr(binding.command, Seat.of(binding).timeout_ms)


def agent_name(assistant_id: str) -> str:
    """herdr's names are short and ASCII, and an assistant's may be neither."""
    return f"pactive-{sha256(assistant_id.encode()).hexdigest()[:12]}"
