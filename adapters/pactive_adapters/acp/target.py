"""An ACP agent as a target.

The client is a process of its own, with the agent in its process group. So one stop ends both,
and a tick never loads the SDK.
"""

import sys

from msgspec.structs import replace

from pactive_adapters import extras
from pactive_adapters.acp.protocol import Update
from pactive_adapters.headless import EventTarget, TurnReader
from pactive_core import Binding, Handover, NotReady, StoredCommand

_PERMISSIONS = ("refuse", "allow")


class AcpTarget(EventTarget):
    reports_usage = False  # Some agents do, which their first run shows.

    def ready(self, binding: Binding) -> NotReady | None:
        if binding.options.get("permissions", "refuse") not in _PERMISSIONS:
            return NotReady(f"the option permissions takes {' or '.join(_PERMISSIONS)}")
        lack = extras.lack_of("acp")
        return NotReady(lack) if lack else super().ready(binding)

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, TurnReader[Update]]:
        permissions = handover.binding.options.get("permissions", "refuse")
        client = (
            sys.executable,
            "-P",
            "-m",
            "pactive_adapters.acp",
            permissions,
            handover.memo or "",
        )
        return replace(stored, argv=(*client, *stored.argv)), _Reader(Update)


class _Reader(TurnReader[Update]):
    def read(self, event: Update) -> None:
        self.conversation = event.conversation or self.conversation
        self.arrived |= event.arrived
        self.meter = event.meter or self.meter
        if event.refused:
            self.denied_tools.append(event.refused)
        if event.note and event.note not in self.notes:
            self.notes.append(event.note)
        if event.stop:
            self.stop, self.text, self.detail = event.stop, event.text, event.detail
