"""Gives one assistant its seat: finds or makes the pane, binds it, and starts the agent."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from pactive_adapters.herdr import layout
from pactive_adapters.herdr.client import SOCKET_VARIABLE, Herdr, HerdrError, Pane
from pactive_adapters.herdr.launch import KINDS, Launch
from pactive_adapters.herdr.pane_binding import Member, Seat, agent_name, seat_of
from pactive_core import AssistantView, Pactive, WrongState
from pactive_core.adapter import write_files

DEFAULT_HOST = "pi"


class Wish(NamedTuple):
    """What is left out stays as it was."""

    host: str | None = None
    tab: bool | str = False
    """True for a tab each, or the label of one tab for all."""
    args: tuple[str, ...] = ()
    dry_run: bool = False


class Seating:
    def __init__(self, pactive: Pactive, wish: Wish) -> None:
        self._pactive = pactive
        self._wish = wish
        self._made: tuple[Pane, str | None] | None = None

    def seat(self, assistant: AssistantView, herdr: Herdr) -> Member:
        seat = self._wanted(assistant, herdr)
        old = seat_of(assistant) or seat
        pane = old.locate(herdr)
        if pane and old.host != seat.host:
            raise WrongState(f"its pane is for {old.host}", "Run `pactive fleet down` first.")
        if pane and runs_in(self._pactive, herdr, pane, old):
            return self._adopt(assistant, herdr, old, pane)
        if pane and herdr.foreground(pane).is_a_program:
            raise WrongState(f"something else is running in {pane.pane_id}", "End it first.")
        return self._start(assistant, herdr, seat, pane)

    def _wanted(self, assistant: AssistantView, herdr: Herdr) -> Seat:
        wish, old = self._wish, seat_of(assistant)
        if old and wish.host in (None, old.host):
            return replace(old, args=wish.args or old.args)
        return Seat(
            pane_id="",
            agent_name=agent_name(assistant.id),
            host=wish.host or DEFAULT_HOST,
            surface=old.surface if old else "pane",
            tab_label=old.tab_label if old else None,
            tab_id="",
            bound_at=self._pactive.now(),
            socket=herdr.socket,
            terminal_id="",
            timeout_ms=herdr.timeout_ms,
            args=wish.args,
        )

    def _adopt(self, assistant: AssistantView, herdr: Herdr, seat: Seat, pane: Pane) -> Member:
        in_session, detail = has_session(self._pactive, seat), None
        same_terminal = seat.has_terminal(pane, herdr)
        if seat.terminal_id and not same_terminal:
            seat = replace(seat, resumed=not in_session)
        if seat.resumed:
            detail = "herdr resumed it without pactive's plugin and variables"
        elif seat.has_plugin and not in_session:
            detail = "no pactive session is open in it yet"
        # A new binding drops the memo by which a turn is followed, so a mere update waits.
        stored = assistant.target and assistant.target.command
        still_works = same_terminal and stored == herdr.command
        if not (still_works and self._has_turn(assistant)):
            seat = self._bind(assistant, herdr, seat, pane)
        return Member(assistant.name, assistant.id, "adopted", seat, detail)

    def _start(
        self, assistant: AssistantView, herdr: Herdr, seat: Seat, pane: Pane | None
    ) -> Member:
        marks = {
            "PACTIVE_STATE_DIR": os.fspath(self._pactive.state_dir),
            "PACTIVE_ASSISTANT": assistant.id,
            "PACTIVE_PANE": seat.agent_name,
        }
        launch = Launch.of(seat.host, seat.args, marks, seat.program)
        seat = replace(seat, program=launch.program)
        # A resumed pane has lost its variables. And a start that was typed may yet be read, so
        # a second one would reach the host as a prompt.
        if pane and (seat.resumed or seat.host not in KINDS):
            herdr.change("pane", "close", pane.pane_id)
            pane = None
        if pane is None:
            if tab := self._wish.tab:
                seat = replace(seat, surface="tab", tab_label=None if tab is True else tab)
            pane = self._new_pane(herdr, assistant.name, seat, launch)
            seat, self._made = replace(seat, resumed=False), (pane, seat.tab_label)
        # Before the start, so that no failure leaves a pane that no one owns.
        seat = self._bind(assistant, herdr, seat, pane)
        write_files({} if self._wish.dry_run else launch.files)
        detail = launch.start(herdr, pane, seat.agent_name)
        status = "planned" if self._wish.dry_run else "started"
        return Member(assistant.name, assistant.id, status, seat, detail)

    def _bind(self, assistant: AssistantView, herdr: Herdr, seat: Seat, pane: Pane) -> Seat:
        if pane.terminal_id != seat.terminal_id:
            seat = replace(seat, terminal_id=pane.terminal_id, bound_at=self._pactive.now())
            seat = replace(seat, root_process=None)
        if seat.root_process is None:
            with suppress(HerdrError):  # The pane must get its owner. The next `up` asks again.
                seat = replace(seat, root_process=herdr.foreground(pane).root_process)
        seat = replace(seat, pane_id=pane.pane_id, tab_id=pane.tab_id)
        if not self._wish.dry_run:
            self._pactive.assistants.set_target(assistant.id, seat.binding(herdr), confirm=True)
        return seat

    def _new_pane(self, herdr: Herdr, name: str, seat: Seat, launch: Launch) -> Pane:
        options, label = launch.pane_options(herdr.command.cwd), seat.tab_label
        neighbours = list(self._neighbours(herdr))
        if not neighbours:
            pane = layout.new_workspace(herdr, name, options)
            if label:
                with suppress(HerdrError):  # A label is not worth a pane that no one owns.
                    herdr.change("tab", "rename", pane.tab_id, label)
            return pane
        if seat.surface == "pane":
            return layout.split_largest(herdr, [pane for pane, _ in neighbours], options)
        if label and (sharing := [pane for pane, theirs in neighbours if theirs == label]):
            return layout.split_largest(herdr, sharing, options)
        return layout.new_tab(herdr, neighbours[0][0], label or name, options)

    def _neighbours(self, herdr: Herdr) -> Iterator[tuple[Pane, str | None]]:
        """The pane in which the person ran this, then the fleet's, each with its tab label."""
        panes = herdr.panes().values()
        if os.environ.get(SOCKET_VARIABLE) == herdr.socket:
            own = os.environ.get("HERDR_PANE_ID")
            yield from ((pane, None) for pane in panes if pane.pane_id == own)
        for seat in filter(None, map(seat_of, self._pactive.assistants.list())):
            if pane := seat.terminal_among(panes, herdr):
                yield pane, seat.tab_label
        if self._wish.dry_run and self._made:
            yield self._made

    def _has_turn(self, assistant: AssistantView) -> bool:
        return bool(self._pactive.runs.list(assistant=assistant.id, status="in-flight", limit=1))


def runs_in(pactive: Pactive, herdr: Herdr, pane: Pane, seat: Seat) -> bool:
    """A host that herdr does not know took its shell's place, so any program there is that host."""
    if seat.holds(pane) or has_session(pactive, seat):
        return True
    return seat.host not in KINDS and not herdr.foreground(pane).is_a_shell


def has_session(pactive: Pactive, seat: Seat) -> bool:
    return any(each.pane == seat.agent_name for each in pactive.sessions.list())
