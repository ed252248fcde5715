"""The fleet's public API: one herdr pane for each assistant."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace

from pactive_adapters.herdr.client import Herdr, HerdrError
from pactive_adapters.herdr.launch import check_start
from pactive_adapters.herdr.pane_binding import PaneBinding, binding_of, herdr_of
from pactive_adapters.herdr.provision import (
    DEFAULT_HOST,
    DryRun,
    Member,
    Provisioner,
    has_session,
    runs_in,
)
from pactive_core import AssistantView, NotFound, Pactive, PactiveError, WrongState
from pactive_core.adapter import checked_label

if TYPE_CHECKING:
    from pactive_core import Tick

__all__ = ["DEFAULT_HOST", "Fleet", "HerdrError", "Member", "PaneBinding"]

_Warn = Callable[[Sequence[str]], object]
_LOCK_WAIT_SECONDS = 600
_KEEP_UP_SECONDS = 60


class Fleet:
    """The panes of a state root's assistants. Changes need a person, but no confirmation."""

    def __init__(self, pactive: Pactive) -> None:
        self._pactive = pactive
        self._lock_file = os.path.join(pactive.state_dir, "fleet.lock")

    def up(
        self,
        assistant: str | None = None,
        *,
        host: str | None = None,
        tab: bool | str = False,
        args: Sequence[str] = (),
        dry_run: bool = False,
    ) -> Sequence[Member]:
        """Give each assistant a pane in which its agent runs.

        Each ends as `started`, `adopted`, `skipped` (it has another target) or `failed`.
        With `tab=True` each new pane gets a tab. With a label, they share a tab of that name.
        """
        self._pactive.require_person("start the fleet")
        anyone = bool(self._chosen(assistant))
        check_start(host or DEFAULT_HOST, args)
        tab = checked_label(tab, "tab's label") if isinstance(tab, str) else tab
        here, unreachable = Herdr.from_environment(), None
        try:
            here = here.connected()
        except HerdrError as error:
            if not dry_run:
                raise
            unreachable = error.cause
        provisioner = Provisioner(self._pactive, host, tab, tuple(args), dry_run)
        members = []
        with self._locked() if anyone and not dry_run else nullcontext():
            for each in self._chosen(assistant):
                herdr = _server_for(each, here)
                if dry_run:
                    recorder = DryRun(herdr, unreachable)
                    members.append(recorder.shown(provisioner.provision(each.id, recorder)))
                else:
                    members.append(provisioner.provision(each.id, herdr))
        return members

    def ensure(self, assistant: str | None = None) -> Sequence[Member]:
        """Bring back the members' panes. If no fleet was ever up, this is `up`."""
        self._pactive.require_person("start the fleet")
        if not any(self._members(None)):
            never_up = self._chosen(None) and not os.path.exists(self._lock_file)
            return self.up(assistant) if never_up else []
        provisioner = Provisioner(self._pactive)
        with self._locked(timeout=0):  # A round is waiting behind this.
            members = self._members(assistant)
            return [provisioner.provision(each.id, herdr) for each, _, herdr in members]

    def tick(self, assistant: str | None = None, *, warn: _Warn) -> "Tick":
        """Tick while `ensure` runs, and once more if it had panes to start, which `warn` is told.

        A pane may take minutes to start, and no other assistant waits for that.
        """
        from concurrent.futures import ThreadPoolExecutor  # It imports `logging`, which is slow.

        self._pactive.require_person("start the fleet")
        ensuring = ThreadPoolExecutor().submit(self._ensure_and_report, assistant)
        first = self._pactive.tick(assistant)
        if not (report := ensuring.result()):
            return first
        warn(report)
        return replace(first, events=first.events + self._pactive.tick(assistant).events)

    def keep_up(self, warn: _Warn) -> NoReturn:
        """Call `ensure` each minute, on a thread beside the daemon. `warn` is told what is new."""
        last: Sequence[str] = ()
        while True:
            time.sleep(1)  # By now a second daemon has been refused.
            report = self._ensure_and_report(None)
            warn([line for line in report if line not in last])
            last = report
            time.sleep(_KEEP_UP_SECONDS)

    def list(self, assistant: str | None = None) -> Sequence[Member]:
        """Return the assistants that have a pane, each with the status that herdr shows now."""
        return [self._describe(*member) for member in self._members(assistant)]

    def open(self, assistant: str | None = None) -> Member:
        """Move herdr's view to that assistant's pane, or to the first."""
        self._pactive.require_person("move the person's view")
        for each, binding, herdr in self._members(assistant):
            pane = binding.locate(herdr.connected())
            if pane is None:
                raise WrongState(f"the pane of {each.name} is gone", "Run: pactive fleet up")
            kind, target = ("agent", pane.address) if pane.agent else ("tab", pane.tab_id)
            herdr.change(kind, "focus", target)
            return Member(each.name, each.id, "focused", binding)
        who = f"{assistant} has no" if assistant else "no assistant has a"
        raise NotFound(f"{who} pane", "Run: pactive fleet up")

    def down(self, assistant: str | None = None) -> Sequence[Member]:
        """Close the panes and unbind. Assistants, their tasks and their history stay."""
        self._pactive.require_person("stop the fleet")
        if not any(self._members(assistant)):
            return []
        with self._locked():
            return [self._close(*member) for member in self._members(assistant)]

    def _ensure_and_report(self, assistant: str | None) -> Sequence[str]:
        """Call `ensure`, and return lines for a person. An error must not stop the round."""
        try:
            members = self.ensure(assistant)
        except PactiveError as error:
            return [str(error)]
        return [member.line for member in members if member.status in ("started", "failed")]

    def _close(self, assistant: AssistantView, binding: PaneBinding, herdr: Herdr) -> Member:
        try:
            if pane := binding.locate(herdr):
                herdr.change("pane", "close", pane.pane_id)
        except HerdrError as error:
            return Member(assistant.name, assistant.id, "failed", binding, str(error))
        self._pactive.assistants.unbind(assistant.id, confirm=True)
        if pane:
            return Member(assistant.name, assistant.id, "closed", binding)
        detail = "its pane was gone, so nothing was closed"
        return Member(assistant.name, assistant.id, "unbound", binding, detail)

    def _describe(self, assistant: AssistantView, binding: PaneBinding, herdr: Herdr) -> Member:
        try:
            status, detail = self._status(binding, herdr), None
        except HerdrError as error:
            status, detail = "unreachable", error.cause
        last = assistant.last_delivery_at
        return Member(assistant.name, assistant.id, status, binding, detail, last)

    def _status(self, binding: PaneBinding, herdr: Herdr) -> str:
        pane = binding.locate(herdr)
        if pane is None:
            return "gone"
        if not runs_in(self._pactive, herdr, pane, binding):
            return "exited"
        if binding.has_plugin and not has_session(self._pactive, binding):
            return "no-session"
        return pane.agent_status if pane.agent else "running"

    def _chosen(self, name: str | None) -> Sequence[AssistantView]:
        assistants = self._pactive.assistants
        return assistants.list() if name is None else [assistants.get(name)]

    def _members(self, name: str | None) -> Iterator[tuple[AssistantView, PaneBinding, Herdr]]:
        for each in self._chosen(name):
            if each.target and not each.other_machine and (binding := binding_of(each)):
                yield each, binding, herdr_of(each.target)

    @contextmanager
    def _locked(self, timeout: float = _LOCK_WAIT_SECONDS) -> Iterator[None]:
        """Hold the fleet's lock. Its file stays, and tells `ensure` that a fleet has been up."""
        import filelock

        lock = filelock.FileLock(self._lock_file, mode=0o600, preserve_lock_file=True)
        try:
            held = lock.acquire(timeout)
        except filelock.Timeout:
            cause = "another fleet command is still at work"
            raise WrongState(cause, "Try again after it.") from None
        with held:
            yield


def _server_for(assistant: AssistantView, here: Herdr) -> Herdr:
    """Return the assistant's client. A member keeps its own server and folder, whoever calls."""
    if not (assistant.target and binding_of(assistant)):
        return here
    own = herdr_of(assistant.target)
    if os.path.exists(own.command.argv[0]):
        return own
    return Herdr(replace(own.command, argv=here.command.argv), own.timeout_ms)
