"""Makes a pane for an assistant, and starts its agent there."""

import os
import shlex
from typing import Literal, NamedTuple

from pactive_adapters.herdr.client import Herdr, HerdrError, Pane
from pactive_adapters.plugin_files import pactive_command
from pactive_core.errors import InvalidValue
from pactive_core.ledger.posix import wait_until
from pactive_core.model.text import did_you_mean
from pactive_core.runtime import hosts

KINDS = (
    *("agy", "amp", "claude", "cline", "codex", "copilot", "cursor", "devin", "droid", "gemini"),
    *("grok", "hermes", "kilo", "kimi", "kiro", "maki", "mastracode", "muse", "omp", "opencode"),
    *("pi", "qodercli", "qwen"),
)
"""The agents that herdr 0.9 can start by itself."""

_SHELLS = ("sh", "ash", "bash", "dash", "fish", "ksh", "nu", "tcsh", "csh", "zsh")
_SHELL_WAIT_SECONDS = 10


class Launch(NamedTuple):
    host: str
    has_plugin: bool
    env: dict[str, str]
    args: list[str]
    files: dict[str, bytes]

    @classmethod
    def of(cls, host: str, args: tuple[str, ...], marks: dict[str, str]) -> "Launch":
        """`marks` tell the agent whose it is, and make it an agent to pactive."""
        ours, env = hosts.find(host), {"PACTIVE_SESSION_ID": host, **marks}
        if ours is None and host not in KINDS:
            known = sorted({*KINDS, *hosts.names()})
            raise InvalidValue(
                f"neither pactive nor herdr knows the host {host!r}",
                did_you_mean(host, known) or f"There are: {', '.join(known)}.",
            )
        if ours is None:
            return cls(host, False, env, list(args), {})
        if host in KINDS:
            plan = ours.plan(args)
            return cls(host, True, plan.env | env, plan.argv[1:], plan.files)
        if named := os.environ.get(ours.binary_variable):
            env[ours.binary_variable] = ours.binary() if os.sep in named else named
        return cls(host, True, env, list(args), {})

    def new_pane(
        self, herdr: Herdr, label: str, beside: Pane | None, tab: bool
    ) -> tuple[Pane, Literal["pane", "tab"]]:
        """A pane is always named, since herdr would else split the one that has the focus."""
        variables = (
            word for name, value in self.env.items() for word in ("--env", f"{name}={value}")
        )
        options = ("--cwd", herdr.command.cwd, *variables, "--no-focus")
        if beside is None:
            made = herdr.change("workspace", "create", "--label", label, *options)
        elif tab:
            where = ("--workspace", beside.workspace_id, "--label", label)
            made = herdr.change("tab", "create", *where, *options)
        else:
            made = herdr.change("pane", "split", beside.pane_id, "--direction", "right", *options)
        if not (pane := made.pane or made.root_pane):
            raise HerdrError("no-reply", "herdr did not say which pane it made")
        return pane, "pane" if made.pane else "tab"

    def start(self, herdr: Herdr, pane: Pane, name: str) -> None:
        if self.host in KINDS:
            self._start_by_herdr(herdr, pane, name)
            return
        # With `exec`, no shell is left behind when the host exits.
        herdr.change(
            "pane",
            "run",
            pane.pane_id,
            f"exec {shlex.join(pactive_command(self.host, *self.args))}",
        )
        if not wait_until(lambda: not has_only_a_shell(herdr, pane), _SHELL_WAIT_SECONDS, 0.2):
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

        if not wait_until(started, _SHELL_WAIT_SECONDS, 0.5):
            raise HerdrError("agent_pane_busy", f"something else is running in {pane.pane_id}")


def has_only_a_shell(herdr: Herdr, pane: Pane) -> bool:
    """False also when herdr cannot tell, so that nothing is typed on a guess."""
    info = herdr.call("pane", "process-info", "--pane", pane.pane_id).process_info
    running = info and info.foreground_processes
    return bool(running and all(each.name.lstrip("-") in _SHELLS for each in running))
