"""The fleet: one herdr pane for each assistant."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from msgspec.structs import replace

from pactive_adapters.herdr.client import Herdr, HerdrError
from pactive_adapters.herdr.dry_run import DryRun
from pactive_adapters.herdr.launch import check_start
from pactive_adapters.herdr.pane_binding import Member, Seat, herdr_of, seat_of
from pactive_adapters.herdr.provision import DEFAULT_HOST, Seating, Wish, has_session, runs_in
from pactive_core import AssistantView, NotFound, Pactive, PactiveError, WrongState
from pactive_core.adapter import checked_label
from pactive_core.ledger import posix

_LOCK_WAIT_SECONDS = 600


class Fleet:
    """Its changes need no confirmation, and are refused to agents."""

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
        """Each ends as `started`, `adopted`, `skipped` (it has another target) or `failed`.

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
        seating = Seating(self._pactive, Wish(host, tab, tuple(args), dry_run))
        members = []
        with self._alone() if anyone and not dry_run else nullcontext():
            for each in self._chosen(assistant):
                herdr = _server_for(each, here)
                if dry_run:
                    rehearsal = DryRun(herdr, unreachable)
                    members.append(rehearsal.shown(self._seat(seating, each, rehearsal)))
                else:
                    members.append(self._seat(seating, each, herdr))
        return members

    def ensure(self, assistant: str | None = None) -> Sequence[Member]:
        """Bring back the members' panes. If no fleet was ever up, this is `up`."""
        self._pactive.require_person("start the fleet")
        if not any(self._members(None)):
            never_up = self._chosen(None) and not os.path.exists(self._lock_file)
            return self.up(assistant) if never_up else []
        seating = Seating(self._pactive, Wish())
        with self._alone(wait=0):  # A round is waiting behind this.
            members = self._members(assistant)
            return [self._seat(seating, each, herdr) for each, _, herdr in members]

    def list(self, assistant: str | None = None) -> Sequence[Member]:
        return [self._describe(*member) for member in self._members(assistant)]

    def open(self, assistant: str | None = None) -> Member:
        """Move herdr's view to that assistant's pane, or to the first."""
        self._pactive.require_person("move the person's view")
        for each, seat, herdr in self._members(assistant):
            pane = seat.locate(herdr.connected())
            if pane is None:
                raise WrongState(f"the pane of {each.name} is gone", "Run: pactive fleet up")
            kind, target = ("agent", pane.address) if pane.agent else ("tab", pane.tab_id)
            herdr.change(kind, "focus", target)
            return Member(each.name, each.id, "focused", seat)
        who = f"{assistant} has no" if assistant else "no assistant has a"
        raise NotFound(f"{who} pane", "Run: pactive fleet up")

    def down(self, assistant: str | None = None) -> Sequence[Member]:
        """Close the panes and unbind. Assistants, their tasks and their history stay."""
        self._pactive.require_person("stop the fleet")
        if not any(self._members(assistant)):
            return []
        with self._alone():
            return [self._close(*member) for member in self._members(assistant)]

    def _seat(self, seating: Seating, assistant: AssistantView, herdr: Herdr) -> Member:
        assistant = self._pactive.assistants.get(assistant.id)  # Those before it took their time.
        if assistant.target and not seat_of(assistant):
            other = f"it has a {assistant.target.adapter} target; unbind that first"
            return Member(assistant.name, assistant.id, "skipped", None, other)
        try:
            return seating.seat(assistant, herdr)
        except PactiveError as error:
            seat = seat_of(self._pactive.assistants.get(assistant.id))
            return Member(assistant.name, assistant.id, "failed", seat, str(error))

    def _close(self, assistant: AssistantView, seat: Seat, herdr: Herdr) -> Member:
        try:
            if pane := seat.locate(herdr):
                herdr.change("pane", "close", pane.pane_id)
        except HerdrError as error:
            return Member(assistant.name, assistant.id, "failed", seat, str(error))
        self._pactive.assistants.unbind(assistant.id, confirm=True)
        detail = None if pane else "its pane was gone, so nothing was closed"
        return Member(assistant.name, assistant.id, "closed" if pane else "unbound", seat, detail)

    def _describe(self, assistant: AssistantView, seat: Seat, herdr: Herdr) -> Member:
        try:
            status, detail = self._status(seat, herdr), None
        except HerdrError as error:
            status, detail = "unreachable", error.cause
        last = assistant.last_delivery_at
        return Member(assistant.name, assistant.id, status, seat, detail, last)

    def _status(self, seat: Seat, herdr: Herdr) -> str:
        pane = seat.locate(herdr)
        if pane is None:
            return "gone"
        if not runs_in(self._pactive, herdr, pane, seat):
            return "exited"
        if seat.has_plugin and not has_session(self._pactive, seat):
            return "no-session"
        return pane.agent_status if pane.agent else "running"

    def _chosen(self, assistant: str | None) -> Sequence[AssistantView]:
        assistants = self._pactive.assistants
        return assistants.list() if assistant is None else [assistants.get(assistant)]

    def _members(self, assistant: str | None) -> Iterator[tuple[AssistantView, Seat, Herdr]]:
        for each in self._chosen(assistant):
            if each.target and (seat := seat_of(each)):
                yield each, seat, herdr_of(each.target)

    @contextmanager
    def _alone(self, wait: float = _LOCK_WAIT_SECONDS) -> Iterator[None]:
        """Two that race take turns. This is not the ledger's lock, so it holds up no one else."""
        lock = posix.Lock(self._lock_file, create=True)
        try:
            if not lock.acquire(wait):
                raise WrongState("another fleet command is still at work", "Try again after it.")
            yield
        finally:
            lock.close()


def _server_for(assistant: AssistantView, here: Herdr) -> Herdr:
    """A member stays on its own server and in its own folder, wherever this is run from."""
    if not (assistant.target and seat_of(assistant)):
        return here
    own = herdr_of(assistant.target)
    if os.path.exists(own.command.argv[0]):
        return own
    return Herdr(replace(own.command, argv=here.command.argv), own.timeout_ms)
