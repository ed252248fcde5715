"""The fleet: one herdr pane for each assistant."""

import builtins
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from pactive_adapters.herdr.client import Herdr, HerdrError, Pane
from pactive_adapters.herdr.launch import KINDS, Launch, has_only_a_shell
from pactive_adapters.herdr.rehearsal import Rehearsal
from pactive_adapters.herdr.seat import ADAPTER, Seat, agent_name, herdr_of
from pactive_core.errors import NotFound, PactiveError, WrongState
from pactive_core.ledger import posix
from pactive_core.ledger.root import Root
from pactive_core.model.record import View
from pactive_core.model.views import AssistantView
from pactive_core.runtime import hosts
from pactive_core.runtime.pactive import Pactive

DEFAULT_HOST = "pi"
_LOCK_WAIT_SECONDS = 600


class Member(View, frozen=True):
    assistant: str
    assistant_id: str
    status: str
    """What was done, or in a listing what herdr shows."""
    binding: Seat | None = None
    detail: str | None = None
    last_delivery_at: datetime | None = None
    commands: tuple[str, ...] = ()
    """In a dry run, what would be run."""


class Fleet:
    """Its changes need no confirmation, and are refused to agents."""

    def __init__(self, pactive: Pactive) -> None:
        self._pactive = pactive
        self._root = Root(pactive.state_dir)
        self._beside: Pane | None = None

    def up(
        self,
        assistant: str | None = None,
        *,
        host: str | None = None,
        tab: bool = False,
        args: Sequence[str] = (),
        dry_run: bool = False,
    ) -> Sequence[Member]:
        """Each ends as `started`, `adopted`, `skipped` (it has another target) or `failed`."""
        self._pactive.require_person("start the fleet")
        names = [each.id for each in self._chosen(assistant)]
        if host:
            Launch.of(host, tuple(args), {})
        return self._up(names, Herdr.from_environment(), host, tab, tuple(args), dry_run)

    def ensure(self) -> Sequence[Member]:
        """Bring back the members' panes. If no fleet was ever up, this is `up`."""
        self._pactive.require_person("start the fleet")
        if members := [each.id for each in self._chosen(None) if _seat(each)]:
            return self._up(members, None, None, False, (), False)
        return [] if os.path.exists(self._root.file("fleet.lock")) else self.up()

    def list(self, assistant: str | None = None) -> Sequence[Member]:
        return [self._describe(each) for each in self._chosen(assistant) if _seat(each)]

    def open(self, assistant: str | None = None) -> Member:
        """Move herdr's view to that assistant's pane, or to the first."""
        self._pactive.require_person("move the person's view")
        for each in self._chosen(assistant):
            if (seat := _seat(each)) and each.target:
                herdr = herdr_of(each.target).connected()
                pane, agent = _locate(herdr, seat)
                if pane is None:
                    raise WrongState(f"the pane of {each.name} is gone", "Run: pactive fleet up")
                herdr.call(
                    *("agent", "focus", seat.agent_name) if agent else ("tab", "focus", pane.tab_id)
                )
                return Member(each.name, each.id, "focused", seat)
        raise NotFound(f"{assistant or 'no assistant'} has no pane", "Run: pactive fleet up")

    def down(self, assistant: str | None = None) -> Sequence[Member]:
        """Close the panes and unbind. Assistants, their tasks and their history stay."""
        self._pactive.require_person("stop the fleet")
        if not any(map(_seat, self._chosen(assistant))):
            return []
        with self._alone():
            return [self._close(each) for each in self._chosen(assistant) if _seat(each)]

    def _up(
        self,
        ids: Sequence[str],
        here: Herdr | None,
        host: str | None,
        tab: bool,
        args: tuple[str, ...],
        dry_run: bool,
    ) -> Sequence[Member]:
        unreachable = None
        try:
            here = here and here.connected()
        except HerdrError as error:
            if not dry_run:
                raise
            unreachable = error.cause
        members = []
        with nullcontext() if dry_run or not ids else self._alone():
            for each in map(self._pactive.assistants.get, ids):
                commands = builtins.list[str]()
                herdr = _server_for(each, here)
                herdr = Rehearsal(herdr, commands, not unreachable) if dry_run else herdr
                try:
                    member = self._seat_one(each, herdr, host, tab, args, dry_run)
                except PactiveError as error:
                    seat = _seat(self._pactive.assistants.get(each.id))
                    member = Member(each.name, each.id, "failed", seat, str(error))
                members.append(
                    replace(member, commands=(*commands,), detail=member.detail or unreachable)
                )
        return members

    def _seat_one(
        self,
        assistant: AssistantView,
        herdr: Herdr,
        host: str | None,
        tab: bool,
        args: tuple[str, ...],
        dry_run: bool,
    ) -> Member:
        old, name = _seat(assistant), agent_name(assistant.id)
        if assistant.target and not old:
            other = f"it has a {assistant.target.adapter} target; unbind that first"
            return Member(assistant.name, assistant.id, "skipped", None, other)
        host, args = host or (old.host if old else DEFAULT_HOST), args or (old.args if old else ())
        marks = {"PACTIVE_STATE_DIR": self._root.path, "PACTIVE_ASSISTANT": assistant.id}
        launch = Launch.of(host, args, marks | {"PACTIVE_PANE": name})
        seat = old or Seat(
            "", name, host, "pane", "", self._pactive.now(), None, "", herdr.timeout_ms
        )
        pane, agent = _locate(herdr, seat)
        if pane and seat.host != host:
            raise WrongState(f"its pane is for {seat.host}", "Run `pactive fleet down` first.")
        running = bool(pane and (agent or self._runs_unnamed(herdr, pane, seat)))
        surface: Literal["pane", "tab"] = seat.surface
        if pane is None:
            tab = tab or bool(old and old.surface == "tab")
            pane, surface = launch.new_pane(herdr, assistant.name, self._neighbour(herdr), tab)
        self._beside = self._beside or pane
        if (pane.terminal_id, pane.pane_id) != (seat.terminal_id, seat.pane_id):
            ids = pane.pane_id, name, host, surface, pane.tab_id
            seat = Seat(
                *ids, self._pactive.now(), herdr.socket, pane.terminal_id, herdr.timeout_ms, args
            )
            if not dry_run:  # Before the start, so that no failure leaves a pane that no one owns.
                self._pactive.assistants.set_target(
                    assistant.id, seat.binding(herdr, launch.has_plugin), confirm=True
                )
        if not running:
            hosts.write_files({} if dry_run else launch.files)
            launch.start(herdr, pane, name)
        lacks_session = running and launch.has_plugin and not self._has_session(seat)
        detail = "no pactive session is open in it yet" if lacks_session else None
        status = "adopted" if running else "planned" if dry_run else "started"
        return Member(assistant.name, assistant.id, status, seat, detail)

    def _runs_unnamed(self, herdr: Herdr, pane: Pane, seat: Seat) -> bool:
        """herdr has no name for a host that it does not know, or whose start timed out."""
        if self._has_session(seat):
            return True
        return seat.host not in KINDS and not has_only_a_shell(herdr, pane)

    def _has_session(self, seat: Seat) -> bool:
        return any(each.pane == seat.agent_name for each in self._pactive.sessions.list())

    def _neighbour(self, herdr: Herdr) -> Pane | None:
        """The pane in which the person ran this, else one of the fleet's, else none."""
        panes = herdr.panes()
        if os.environ.get("HERDR_SOCKET_PATH") in (None, herdr.socket):
            for pane in panes.values():
                if pane.pane_id == os.environ.get("HERDR_PANE_ID"):
                    return pane
        seats = filter(None, map(_seat, self._chosen(None)))
        ours = (panes[seat.terminal_id] for seat in seats if seat.terminal_id in panes)
        return next(ours, self._beside if isinstance(herdr, Rehearsal) else None)

    def _close(self, assistant: AssistantView) -> Member:
        seat = _seat(assistant)
        assert seat and assistant.target  # noqa: PT018
        try:
            herdr = herdr_of(assistant.target)
            pane, _ = _locate(herdr, seat)
            if pane:
                herdr.change("pane", "close", pane.pane_id)
        except HerdrError as error:
            return Member(assistant.name, assistant.id, "failed", seat, str(error))
        self._pactive.assistants.unbind(assistant.id, confirm=True)
        detail = None if pane else "its pane was gone, so nothing was closed"
        return Member(assistant.name, assistant.id, "closed" if pane else "unbound", seat, detail)

    def _describe(self, assistant: AssistantView) -> Member:
        seat, detail = _seat(assistant), None
        assert seat and assistant.target  # noqa: PT018
        try:
            pane, agent = _locate(herdr_of(assistant.target), seat)
            status = agent.agent_status if agent else "exited" if pane else "gone"
            if pane and assistant.target.pane and not self._has_session(seat):
                status = "no-session"
            elif pane and assistant.target.pane and not agent:
                status = "running"
        except HerdrError as error:
            status, detail = "unreachable", error.cause
        return Member(
            assistant.name, assistant.id, status, seat, detail, assistant.last_delivery_at
        )

    def _chosen(self, assistant: str | None) -> Sequence[AssistantView]:
        assistants = self._pactive.assistants
        return assistants.list() if assistant is None else [assistants.get(assistant)]

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Two that race take turns. This is not the ledger's lock, so it holds up no one else."""
        lock = posix.Lock(self._root.file("fleet.lock"), create=True)
        try:
            if not lock.acquire(_LOCK_WAIT_SECONDS):
                raise WrongState("another fleet command is still at work", "End it, and try again.")
            yield
        finally:
            lock.close()


def _seat(assistant: AssistantView) -> Seat | None:
    target = assistant.target
    return Seat.of(target) if target and target.adapter == ADAPTER else None


def _server_for(assistant: AssistantView, here: Herdr | None) -> Herdr:
    """A member stays on its own server and in its own folder, wherever this is run from."""
    if assistant.target and _seat(assistant):
        return herdr_of(assistant.target)
    return here or Herdr.from_environment()


def _locate(herdr: Herdr, seat: Seat) -> tuple[Pane | None, Pane | None]:
    """The pane that is provably ours, and the agent with our name in it. A pane id is no proof."""
    agent = herdr.agent(seat.agent_name)
    if agent and seat.holds(agent):
        return agent, agent
    return herdr.panes().get(seat.terminal_id), None
