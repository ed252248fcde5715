"""Provisions an assistant's pane: finds or makes it, binds it, and starts the agent."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from pactive_adapters.herdr.client import KINDS, SOCKET_VARIABLE, Herdr, HerdrError, Pane, Result
from pactive_adapters.herdr.launch import Launch, make_pane, split_largest
from pactive_adapters.herdr.pane_binding import PaneBinding, agent_name, binding_of
from pactive_core import AssistantView, Pactive, PactiveError, WrongState
from pactive_core.adapter import write_files

DEFAULT_HOST = "pi"
_NEW = Pane("NEW_PANE", "NEW_TERMINAL", "NEW_WORKSPACE", "NEW_TAB")


class Member(Struct, frozen=True, rename="camel"):
    """An assistant in the result of a call on the fleet."""

    assistant: str
    assistant_id: str
    status: str
    """What was done, or in a listing what herdr shows."""
    binding: PaneBinding | None = None
    detail: str | None = None
    last_delivery_at: datetime | None = None
    commands: tuple[str, ...] = ()
    """In a dry run, what would be run."""

    @property
    def line(self) -> str:
        """The member in one line, for a person."""
        where = f" {self.binding.host} in {self.binding.pane_id}" if self.binding else ""
        detail = f": {self.detail}" if self.detail else ""
        return f"{self.assistant}: {self.status}{where}{detail}"


class DryRun(Herdr):
    """A herdr that answers queries and only records changes. If `unreachable`, it has no panes."""

    def __init__(self, herdr: Herdr, unreachable: str | None) -> None:
        super().__init__(herdr.command, herdr.timeout_ms)
        self._commands: list[str] = []
        self._unreachable = unreachable

    def ask(self, *args: str) -> Result:
        return Result() if self._unreachable or _NEW.pane_id in args else super().ask(*args)

    def change(self, *args: str) -> Result:
        self._commands.append(shlex.join(["herdr", *args]))
        return Result(pane=_NEW)

    def shown(self, member: Member) -> Member:
        """Add to a member the commands that would have been run for it."""
        detail = member.detail or self._unreachable
        return replace(member, commands=tuple(self._commands), detail=detail)


class Provisioner(Struct):
    """Provisions the panes of one call on the fleet. An option left out stays as it was."""

    pactive: Pactive
    host: str | None = None
    tab: bool | str = False
    """True for a tab each, or the label of one tab for all."""
    args: tuple[str, ...] = ()
    dry_run: bool = False
    _made: tuple[Pane, str | None] | None = None

    def provision(self, assistant_id: str, herdr: Herdr) -> Member:
        """Adopt the assistant's agent if it runs, and else start it. A failure is a result."""
        assistant = self.pactive.assistants.get(assistant_id)  # It may have changed meanwhile.
        if assistant.target and not binding_of(assistant):
            other = f"it has a {assistant.target.adapter} target; unbind that first"
            return Member(assistant.name, assistant.id, "skipped", None, other)
        if assistant.other_machine:
            other = f"its pane is on the machine {assistant.other_machine}; unbind that first"
            return Member(assistant.name, assistant.id, "skipped", None, other)
        try:
            return self._adopt_or_start(assistant, herdr)
        except PactiveError as error:
            bound = binding_of(self.pactive.assistants.get(assistant.id))
            return Member(assistant.name, assistant.id, "failed", bound, str(error))

    def _adopt_or_start(self, assistant: AssistantView, herdr: Herdr) -> Member:
        bound = self._wanted(assistant, herdr)
        old = binding_of(assistant) or bound
        pane = old.locate(herdr)
        if pane and old.host != bound.host:
            raise WrongState(f"its pane is for {old.host}", "Run `pactive fleet down` first.")
        if pane and old.was_resumed(pane, herdr) and not has_session(self.pactive, old):
            if pane.focused or (pane.agent and not pane.is_free):
                why = "herdr resumed it with a person's rights, and its pane may be in use"
                raise WrongState(why, "Leave the pane, or run `pactive fleet down` first.")
            herdr.change("pane", "close", pane.pane_id)
            return self._start(assistant, herdr, bound, None)
        if pane and runs_in(self.pactive, herdr, pane, old):
            return self._adopt(assistant, herdr, old, pane)
        if pane and herdr.foreground(pane).is_a_program:
            raise WrongState(f"something else is running in {pane.pane_id}", "End it first.")
        return self._start(assistant, herdr, bound, pane)

    def _wanted(self, assistant: AssistantView, herdr: Herdr) -> PaneBinding:
        old = binding_of(assistant)
        if old and self.host in (None, old.host):
            return replace(old, args=self.args or old.args)
        return PaneBinding(
            pane_id="",
            agent_name=agent_name(assistant.id),
            host=self.host or DEFAULT_HOST,
            surface=old.surface if old else "pane",
            tab_label=old.tab_label if old else None,
            tab_id="",
            bound_at=self.pactive.now(),
            socket=herdr.socket,
            terminal_id="",
            timeout_ms=herdr.timeout_ms,
            args=self.args,
        )

    def _adopt(
        self, assistant: AssistantView, herdr: Herdr, bound: PaneBinding, pane: Pane
    ) -> Member:
        lacks_session = bound.has_plugin and not has_session(self.pactive, bound)
        detail = "no pactive session is open in it yet" if lacks_session else None
        # A new binding drops the memo by which a turn is followed, so a mere update waits.
        stored = assistant.target and assistant.target.command
        still_works = bound.has_terminal(pane, herdr) and stored == herdr.command
        runs = self.pactive.runs
        if not (still_works and runs.list(assistant=assistant.id, status="in-flight", limit=1)):
            bound = self._bind(assistant, herdr, bound, pane)
        return Member(assistant.name, assistant.id, "adopted", bound, detail)

    def _start(
        self, assistant: AssistantView, herdr: Herdr, bound: PaneBinding, pane: Pane | None
    ) -> Member:
        env = {
            "PACTIVE_STATE_DIR": self.pactive.state_dir,
            "PACTIVE_ASSISTANT": assistant.id,
            "PACTIVE_PANE": bound.agent_name,
        }
        launch = Launch.of(bound.host, bound.args, env, bound.program)
        bound = replace(bound, program=launch.program)
        # A start that was typed may yet be read, so a second one would reach the host as a prompt.
        if pane and bound.host not in KINDS:
            herdr.change("pane", "close", pane.pane_id)
            pane = None
        if pane is None:
            if tab := self.tab:
                bound = replace(bound, surface="tab", tab_label=None if tab is True else tab)
            pane = self._new_pane(herdr, assistant.name, bound, launch)
            bound, self._made = replace(bound, resumed=False), (pane, bound.tab_label)
        # Before the start, so that no failure leaves a pane that no one owns.
        bound = self._bind(assistant, herdr, bound, pane)
        write_files({} if self.dry_run else launch.files)
        detail = launch.start(herdr, pane, bound.agent_name)
        status = "planned" if self.dry_run else "started"
        return Member(assistant.name, assistant.id, status, bound, detail)

    def _bind(
        self, assistant: AssistantView, herdr: Herdr, bound: PaneBinding, pane: Pane
    ) -> PaneBinding:
        if pane.terminal_id != bound.terminal_id:
            now = self.pactive.now()
            bound = replace(bound, terminal_id=pane.terminal_id, bound_at=now, root_process=None)
        if bound.root_process is None:
            with suppress(HerdrError):  # The pane must get its owner. The next `up` asks again.
                bound = replace(bound, root_process=herdr.foreground(pane).root_process)
        bound = replace(bound, pane_id=pane.pane_id, tab_id=pane.tab_id)
        if not self.dry_run:
            self.pactive.assistants.set_target(assistant.id, bound.as_target(herdr), confirm=True)
        return bound

    def _new_pane(self, herdr: Herdr, name: str, bound: PaneBinding, launch: Launch) -> Pane:
        options, label = launch.pane_options(herdr.command.cwd), bound.tab_label
        neighbours = list(self._neighbours(herdr))
        if not neighbours:
            pane = make_pane(herdr, "workspace", "create", "--label", name, *options)
            if label:
                with suppress(HerdrError):  # A label is not worth a pane that no one owns.
                    herdr.change("tab", "rename", pane.tab_id, label)
            return pane
        if bound.surface == "pane":
            return split_largest(herdr, [pane for pane, _ in neighbours], options)
        if label and (sharing := [pane for pane, theirs in neighbours if theirs == label]):
            return split_largest(herdr, sharing, options)
        where = ("--workspace", neighbours[0][0].workspace_id, "--label", label or name)
        return make_pane(herdr, "tab", "create", *where, *options)

    def _neighbours(self, herdr: Herdr) -> Iterator[tuple[Pane, str | None]]:
        """Yield the person's own pane, then the fleet's, each with its tab label."""
        panes = herdr.panes().values()
        if os.environ.get(SOCKET_VARIABLE) == herdr.socket:
            own = os.environ.get("HERDR_PANE_ID")
            yield from ((pane, None) for pane in panes if pane.pane_id == own)
        for bound in filter(None, map(binding_of, self.pactive.assistants.list())):
            if pane := bound.terminal_among(panes, herdr):
                yield pane, bound.tab_label
        if self.dry_run and self._made:
            yield self._made


def runs_in(pactive: Pactive, herdr: Herdr, pane: Pane, bound: PaneBinding) -> bool:
    """Whether the agent runs in the pane. A host that herdr does not know replaced its shell."""
    if bound.holds(pane) or has_session(pactive, bound):
        return True
    return bound.host not in KINDS and not herdr.foreground(pane).is_a_shell


def has_session(pactive: Pactive, bound: PaneBinding) -> bool:
    return any(each.pane == bound.agent_name for each in pactive.sessions.list())
