"""Makes a pane for an assistant, and starts its agent there."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pactive_adapters.herdr.client import KINDS, Herdr, HerdrError, Pane, Size
from pactive_adapters.plugin_files import pactive_command
from pactive_core import InvalidValue
from pactive_core.adapter import (
    HeadlessHost,
    did_you_mean,
    find_host,
    host_names,
    own_root,
    store_command,
    wait_until,
)

_SHELL_WAIT_SECONDS = 10
_CELL_ASPECT = 2  # A terminal's cell is about twice as high as it is wide.


def make_pane(herdr: Herdr, *command: str) -> Pane:
    """Run one of herdr's commands that make a pane, and return that pane."""
    made = herdr.change(*command)
    if not (pane := made.pane or made.root_pane):
        raise HerdrError("no-reply", "herdr did not say which pane it made")
    return pane


def split_largest(herdr: Herdr, panes: Sequence[Pane], options: Sequence[str]) -> Pane:
    """Halve the largest of the panes in the first one's tab, across its longer side.

    Of equal panes the last is split, so that the first keeps its size for longest.
    """
    known = herdr.sizes(panes[0])
    sizes = {pane.pane_id: known[pane.pane_id] for pane in panes[::-1] if pane.pane_id in known}
    pane_id, size = max(
        sizes.items(),
        key=lambda item: item[1].width * item[1].height,
        default=(panes[0].pane_id, Size(0, 0)),
    )
    direction = "right" if size.width >= _CELL_ASPECT * size.height else "down"
    return make_pane(herdr, "pane", "split", pane_id, "--direction", direction, *options)


def check_start(host: str, args: Sequence[str]) -> None:
    """Refuse an unknown host, and arguments unfit to be stored in the ledger or typed."""
    if host not in (known := sorted({*KINDS, *host_names()})):
        raise InvalidValue(
            f"neither pactive nor herdr knows the host {host!r}",
            did_you_mean(host, known) or f"There are: {', '.join(known)}.",
        )
    if re.search("[\x00-\x1f\x7f-\x9f]", "".join(args)):
        raise InvalidValue("a host's arguments cannot hold control characters")
    try:
        store_command([host, *args], "/")
    except InvalidValue as error:
        raise InvalidValue(error.cause, "Put it in the host's own settings.") from None


class Launch(NamedTuple):
    """How a host is started in a pane: by herdr if it knows the host, else by the launcher."""

    host: str
    env: dict[str, str]
    args: Sequence[str]
    files: dict[str, bytes]
    program: str | None = None

    @classmethod
    def of(
        cls, host: str, args: Sequence[str], env: dict[str, str], program: str | None
    ) -> "Launch":
        """Plan the start. `env` tells the agent whose it is, and makes it an agent to pactive."""
        ours, env = find_host(host), {"PACTIVE_SESSION_ID": host, **env}
        env |= own_root(env["PACTIVE_STATE_DIR"])  # Not one that herdr inherited.
        if ours is None or isinstance(ours, HeadlessHost):  # It has no plugin to load.
            return cls(host, env, args, {})
        plan = ours.plan(args)
        if host in KINDS:
            return cls(host, plan.env | env, plan.argv[1:], plan.files)
        if named := os.environ.get(ours.binary_variable):
            program = ours.binary() if os.sep in named else named
        if program:
            env[ours.binary_variable] = program
        return cls(host, env, args, {}, program)

    def pane_options(self, cwd: str) -> tuple[str, ...]:
        """The options for any of herdr's commands that make a pane."""
        variables = (
            word for name, value in self.env.items() for word in ("--env", f"{name}={value}")
        )
        return ("--cwd", cwd, *variables, "--no-focus")

    def start(self, herdr: Herdr, pane: Pane, name: str) -> str | None:
        """Start the agent. Returns what a person should know if it runs but may not be ready."""
        if self.host not in KINDS:
            self._start_by_shell(herdr, pane)
            return None
        try:
            self._start_by_herdr(herdr, pane, name)
        except HerdrError as error:
            if error.kind == "agent_not_ready":
                return "a dialog in its pane waits for a person"
            there = herdr.panes().get(pane.terminal_id) if error.kind == "timeout" else None
            if there and there.agent == self.host:
                return "it runs, but herdr did not see it get ready"
            raise
        return None

    def _start_by_shell(self, herdr: Herdr, pane: Pane) -> None:
        """With `exec`, no shell is left behind when the host exits."""
        launcher = pactive_command(self.host, *self.args)
        herdr.change("pane", "run", pane.pane_id, f"exec {shlex.join(launcher)}")

        def started() -> bool:
            try:
                now = herdr.foreground(pane)
            except HerdrError as error:
                if error.kind != "pane_not_found":
                    raise
                hint = f"See why with: pactive {self.host}"
                raise HerdrError(error.kind, f"{self.host} exited at once", hint) from None
            launching = any((each.argv or [])[1:] == launcher[1:] for each in now.processes or ())
            return not (now.is_a_shell or launching)

        if not _soon(herdr, started):
            raise HerdrError("agent_start_failed", f"{self.host} did not start in {pane.pane_id}")

    def _start_by_herdr(self, herdr: Herdr, pane: Pane, name: str) -> None:
        timeout = min(max(herdr.timeout_ms - 2000, 3001), 300_000)
        where = ("--kind", self.host, "--pane", pane.pane_id, "--timeout", str(timeout))
        command = ("agent", "start", name, *where, *(("--", *self.args) if self.args else ()))

        def started() -> bool:
            try:
                herdr.change(*command)
            except HerdrError as error:
                if error.kind != "agent_pane_busy":  # A new pane's shell may still be starting.
                    raise
                return False
            return True

        if not _soon(herdr, started):
            raise HerdrError("agent_pane_busy", f"something else is running in {pane.pane_id}")


def _soon(herdr: Herdr, condition: Callable[[], bool]) -> bool:
    """Wait until the condition holds, for as long as a shell may take to start."""
    return wait_until(condition, min(_SHELL_WAIT_SECONDS, herdr.timeout_ms / 1000), 0.5)
