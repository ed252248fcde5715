"""The record of an assistant's pane, which its binding stores as options."""

from collections.abc import Collection
from datetime import datetime
from hashlib import sha256
from typing import Literal

import msgspec

from pactive_adapters.herdr.client import Herdr, Pane
from pactive_core import AssistantView, Binding, HostError
from pactive_core.adapter import HeadlessHost, find_host, host_names

ADAPTER = "herdr"


class PaneBinding(msgspec.Struct, frozen=True, rename="camel"):
    """The pane that an assistant is bound to, and how its agent is started there."""

    pane_id: str
    """The pane's last known id. After a restart, herdr may give it to another pane."""
    agent_name: str
    host: str
    surface: Literal["pane", "tab"]
    tab_id: str
    bound_at: datetime
    socket: str | None
    terminal_id: str
    timeout_ms: int
    args: tuple[str, ...] = ()
    program: str | None = None
    """The program of a host that herdr does not know, if a person named it."""
    resumed: bool = False
    """Set by 0.1.0, which adopted an agent that herdr had resumed."""
    root_process: str | None = None
    """What identifies the terminal once a live handoff has renewed its id."""
    tab_label: str | None = None
    """The label of the tab that it shares with others, if a person gave one."""

    @classmethod
    def of(cls, binding: Binding) -> "PaneBinding":
        return msgspec.convert(binding.options, cls)

    @property
    def has_plugin(self) -> bool:
        if self.host not in host_names():
            return False
        try:
            return not isinstance(find_host(self.host), HeadlessHost)
        except HostError:
            return True  # Its runs wait for a session, which is safer than typing them.

    def as_target(self, herdr: Herdr) -> Binding:
        options = msgspec.json.decode(msgspec.json.encode(self))
        pane = self.agent_name if self.has_plugin else None
        return Binding(ADAPTER, herdr.command, options, pane=pane)

    def holds(self, pane: Pane) -> bool:
        """Whether our agent is in the pane that `locate` found."""
        return pane.agent == self.host if pane.agent else pane.name == self.agent_name

    def locate(self, herdr: Herdr) -> Pane | None:
        """Find the pane that is provably ours, with its agent's fields. A pane id is no proof."""
        named = herdr.agent(self.agent_name)
        if named and named.agent == self.host:  # After a restart, only these two together show it.
            return named
        pane = self.terminal_among(herdr.panes().values(), herdr)
        if pane is None:
            return None
        agent = herdr.agent(pane.pane_id) if pane.agent else named
        return agent if agent and agent.terminal_id == pane.terminal_id else pane

    def terminal_among(self, panes: Collection[Pane], herdr: Herdr) -> Pane | None:
        """Find the pane with our terminal. A live handoff renews its id, but not the pane's."""
        same = (pane for pane in panes if pane.terminal_id == self.terminal_id)
        renewed = (p for p in panes if p.pane_id == self.pane_id and self.has_terminal(p, herdr))
        return next(same, None) or next(renewed, None)

    def has_terminal(self, pane: Pane, herdr: Herdr) -> bool:
        """Whether the pane has the terminal that was bound, under its old id or a new one."""
        if pane.terminal_id == self.terminal_id:
            return True
        return bool(self.root_process) and herdr.foreground(pane).root_process == self.root_process

    def was_resumed(self, pane: Pane, herdr: Herdr) -> bool:
        """Whether herdr brought it back, and so without the variables that make it an agent."""
        return self.resumed or bool(self.terminal_id and not self.has_terminal(pane, herdr))


def binding_of(assistant: AssistantView) -> PaneBinding | None:
    target = assistant.target
    return PaneBinding.of(target) if target and target.adapter == ADAPTER else None


def herdr_of(binding: Binding) -> Herdr:
    assert binding.command
    return Herdr(binding.command, PaneBinding.of(binding).timeout_ms)


def agent_name(assistant_id: str) -> str:
    """Return the name by which herdr knows an assistant's agent. It must be short and ASCII."""
    return f"pactive-{sha256(assistant_id.encode()).hexdigest()[:12]}"
