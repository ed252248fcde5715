"""An ACP agent as a target.

The client is a process of its own, with the agent in its process group. So one stop ends both,
and a tick never loads the SDK.
"""

import sys

import msgspec
from msgspec.structs import replace

from pactive_adapters import extras
from pactive_adapters.acp.protocol import Request, Totals, Update
from pactive_adapters.bindings import keys_in
from pactive_adapters.headless import EventTarget, TurnReader
from pactive_core import Binding, Ended, Handover, NotReady, Receipt, RunSettings, StoredCommand
from pactive_core.adapter import Entry, Finished, environment

_PERMISSIONS = ("refuse", "allow")


class AcpTarget(EventTarget):
    reports_usage = False  # Some agents do, which their first run shows.
    access_levels = ("write",)  # An agent need not ask before it writes, so `read` cannot be held.
    takes_model = True
    resumes = True
    has_model_argument = False
    """Whether `--model` goes into the agent's command. If not, it is set through the protocol."""

    def conflict(self, binding: Binding, settings: RunSettings) -> str | None:
        if settings.access and binding.options.get("permissions") == "refuse":
            return "the option permissions=refuse conflicts with --access"
        return None

    def credentials(self, binding: Binding) -> list[str]:
        """An agent may keep its login anywhere, so all that starts it counts, but its folder."""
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
        request = Request(
            agent=binding.adapter,
            allow=settings.access == "write" or binding.options.get("permissions") == "allow",
            model=settings.model,
            has_model_argument=self.has_model_argument,
            conversation=conversation,
            totals=msgspec.json.decode(totals or "null", type=Totals | None),
            must_continue=bool(handover.conversation),
        )
        client = (sys.executable, "-P", "-m", "pactive_adapters.acp")
        argv = (*client, msgspec.json.encode(request).decode(), *stored.argv)
        return replace(stored, argv=argv), _Reader()


class _Reader(TurnReader[Update]):
    def __init__(self) -> None:
        super().__init__(Update)
        self._memo: str | None = None
        self._unsent: str | None = None

    def read(self, event: Update) -> None:
        self.conversation = event.conversation or self.conversation
        self._memo, self._unsent = event.memo or self._memo, event.unsent or self._unsent
        self.arrived |= event.arrived
        self.has_worked |= event.worked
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
        return super().last_receipt(finished)
