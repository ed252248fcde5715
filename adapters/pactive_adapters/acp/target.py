"""An ACP agent as a target.

The client is a process of its own, with the agent in its process group. So one stop ends both,
and a tick never loads the SDK.
"""

import sys
from typing import Literal

import msgspec
from msgspec.structs import replace

from pactive_adapters import extras
from pactive_adapters.acp.protocol import Request, Totals, Update
from pactive_adapters.bindings import keys_in
from pactive_adapters.headless import EventTarget, TurnReader
from pactive_core import Binding, Ended, Handover, NotReady, Receipt, RunSettings, StoredCommand
from pactive_core.adapter import Entry, Finished, environment

_PERMISSIONS = ("refuse", "allow")
_BY_ACCESS: dict[str | None, Literal["refuse", "ask", "allow"]] = {
    **dict.fromkeys((None, "read"), "refuse"),
    "ask": "ask",
    "write": "allow",
}


class AcpTarget(EventTarget):
    reports_usage = False  # Some agents do, which their first run shows.
    # An agent need not ask before it writes, so `read` cannot be held.
    access_levels = ("ask", "write")
    has_model_argument = False
    """Whether `--model` goes into the agent's command. If not, it is set through the protocol."""

    def conflict(self, binding: Binding, settings: RunSettings) -> str | None:
        chosen = binding.options.get("permissions")
        if settings.access and chosen and chosen != _BY_ACCESS[settings.access]:
            return f"the option permissions={chosen} conflicts with --access"
        return None

    def credentials(self, binding: Binding) -> list[str]:
        """Return the command, home and keys, since an unknown agent may keep its login anywhere."""
        assert binding.command
        env = environment(binding.command)
        return [*binding.command.argv, env.get("HOME", ""), *keys_in(env)]

    def ready(self, binding: Binding) -> NotReady | None:
        if binding.options.get("permissions", "refuse") not in _PERMISSIONS:
            return NotReady(f"the option permissions takes {' or '.join(_PERMISSIONS)}")
        lack = extras.lack_of("acp")
        return NotReady(lack) if lack else super().ready(binding)

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, TurnReader[Update]]:
        binding, settings = handover.binding, handover.settings
        conversation, _, totals = (handover.memo or "").partition("\n")
        allows = binding.options.get("permissions") == "allow"
        request = Request(
            agent=binding.adapter,
            permissions="allow" if allows else _BY_ACCESS[settings.access],
            model=settings.model,
            has_model_argument=self.has_model_argument,
            conversation=conversation,
            totals=msgspec.json.decode(totals or "null", type=Totals | None),
            must_continue=bool(handover.conversation),
            withhold_tools=handover.withhold_tools and self.can_withhold_tools(binding),
            attachments=handover.attachments,
        )
        client = (sys.executable, "-P", "-m", "pactive_adapters.acp")
        argv = (*client, msgspec.json.encode(request).decode(), *stored.argv)
        return replace(stored, argv=argv), _Reader()


class _Reader(TurnReader[Update]):
    def __init__(self) -> None:
        super().__init__(Update)
        self._memo: str | None = None
        self._unsent: str | None = None
        self._was_denied = False

    def read(self, event: Update) -> None:
        self.conversation = event.conversation or self.conversation
        self._memo, self._unsent = event.memo or self._memo, event.unsent or self._unsent
        self.arrived |= event.arrived
        self.has_worked |= event.worked
        self._was_denied |= event.denied
        self.meter = event.meter or self.meter
        if event.entry:
            self.entries.append(event.entry)
        if event.refused:
            self.denied_tools.append(event.refused)
        if event.note and event.note not in self.notes:
            self.notes.append(event.note)
        if event.error:
            self.entries.append(Entry("note", event.error.message))
            self.limit = event.error.limit(has_worked=self.has_worked)
        if event.stop:
            self.stop, self.text, self.detail = event.stop, event.text, event.detail

    def answer_in(self, event: Update) -> str:
        return event.text

    def last_receipt(self, finished: Finished) -> Receipt:
        # The run has its conversation's id by now. A binding keeps the latest totals with it.
        self.conversation = self._memo or self.conversation
        if self._unsent:
            return Ended("failed", "host-error", self._unsent)
        last = super().last_receipt(finished)
        if self._was_denied and isinstance(last, Ended) and last.reason == "empty":
            return Ended("interrupted", "denied", None, last.usage)  # Some agents stop at a no.
        return last
