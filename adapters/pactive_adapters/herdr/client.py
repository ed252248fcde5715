"""A client of herdr's command line. It tolerates unknown fields, statuses and error codes."""

import os
import re
from collections.abc import Mapping
from shutil import which

import msgspec
from msgspec.structs import replace

from pactive_adapters.json_lines import decoded
from pactive_core import PactiveError, StoredCommand
from pactive_core.adapter import checked_number, run_command, started_at, store_command

SOCKET_VARIABLE = "HERDR_SOCKET_PATH"
KINDS = (
    *("agy", "amp", "claude", "cline", "codex", "copilot", "cursor", "devin", "droid", "gemini"),
    *("grok", "hermes", "kilo", "kimi", "kiro", "maki", "mastracode", "muse", "omp", "opencode"),
    *("pi", "qodercli", "qwen"),
)
"""The agents that herdr 0.9 can start by itself."""

_OLDEST = (0, 9, 0)
_QUERY_MS = 10_000  # A query waits for no agent, and a round may be waiting for it.
_SHELLS = (
    *("sh", "ash", "bash", "csh", "dash", "elvish", "fish", "ksh", "mksh", "nu", "powershell"),
    *("pwsh", "tcsh", "xonsh", "zsh"),
)
_STILL_DELIVERS = "Targets and the outbox still deliver: see `pactive assistant bind --help`."


class HerdrError(PactiveError):
    """herdr cannot be used, or has refused a command."""

    code = "herdr_error"

    def __init__(self, kind: str, cause: str, next_step: str | None = None) -> None:
        super().__init__(cause, next_step)
        self.kind = kind
        """herdr's own code, or `not-started`, `usage` or `no-reply`."""


class Pane(msgspec.Struct):
    """A pane, or the agent in one."""

    pane_id: str
    terminal_id: str
    workspace_id: str
    tab_id: str
    focused: bool = False
    agent_status: str = "unknown"
    agent: str | None = None
    name: str | None = None
    state_change_seq: int | None = None
    launch_pending: bool | None = None

    @property
    def is_free(self) -> bool:
        return self.agent_status in ("idle", "done")

    @property
    def address(self) -> str:
        """The agent's name or else the pane's id, since herdr can lose a running agent's name."""
        return self.name or self.pane_id


class Process(msgspec.Struct):
    name: str
    argv: list[str] | None = None

    @property
    def is_a_shell(self) -> bool:
        """Whether it is a shell that runs no script. xonsh is itself a script."""
        name = self.name.lstrip("-")
        operands = [word for word in (self.argv or [])[1:] if not word.startswith("-")]
        return name in _SHELLS and all(os.path.basename(word) == name for word in operands)


class Foreground(msgspec.Struct):
    """A pane's foreground processes. If herdr cannot tell, neither a shell nor a program."""

    group: int | None = msgspec.field(default=None, name="foreground_process_group_id")
    processes: list[Process] | None = msgspec.field(default=None, name="foreground_processes")
    shell_pid: int | None = None

    @property
    def root_process(self) -> str | None:
        """The pid and start time of the pane's first process, which outlives a live handoff."""
        return f"{self.shell_pid}@{started_at(self.shell_pid)}" if self.shell_pid else None

    @property
    def is_a_shell(self) -> bool:
        return bool(self.processes) and not self.is_a_program

    @property
    def is_a_program(self) -> bool:
        return not all(each.is_a_shell for each in self.processes or ())


class Size(msgspec.Struct):
    """A pane's size in cells."""

    width: int
    height: int


class _PaneRect(msgspec.Struct):
    pane_id: str
    rect: Size


class _Layout(msgspec.Struct):
    panes: list[_PaneRect] = []


class Result(msgspec.Struct):
    agent: Pane | None = None
    pane: Pane | None = None
    root_pane: Pane | None = None
    panes: list[Pane] = []
    process_info: Foreground | None = None
    layout: _Layout | None = None


class _Error(msgspec.Struct):
    code: str
    message: str = ""


class _Reply(msgspec.Struct):
    result: Result | None = None
    error: _Error | None = None


class _Server(msgspec.Struct):
    running: bool
    version: str | None = None
    compatible: bool | None = None
    socket: str | None = None


class Herdr:
    """A client of one server. herdr is a stored command, so it gets no secret, whoever calls."""

    def __init__(self, command: StoredCommand, timeout_ms: int) -> None:
        self.command = command
        self.timeout_ms = timeout_ms

    @classmethod
    def from_environment(cls) -> "Herdr":
        """The server that `herdr` would reach from here, before anything has been asked of it."""
        named = os.path.expanduser(os.environ.get("PACTIVE_HERDR_BIN") or "herdr")
        program = os.path.abspath(found) if (found := which(named)) else named
        folder = os.environ.get("PACTIVE_FLEET_CWD")
        command = store_command([program], folder, (SOCKET_VARIABLE, "HERDR_SESSION"))
        timeout = os.environ.get("PACTIVE_HERDR_TIMEOUT_MS") or 120_000
        return cls(command, checked_number(timeout, "PACTIVE_HERDR_TIMEOUT_MS", 1, 3_600_000))

    @property
    def socket(self) -> str | None:
        return self.command.env.get(SOCKET_VARIABLE)

    def connected(self) -> "Herdr":
        """Return a client pinned to the server's socket, or raise why the server cannot be used."""
        try:
            stdout = self._run(("status", "server", "--json"), _QUERY_MS)
            server = msgspec.json.decode(stdout, type=_Server)
        except HerdrError as error:
            raise HerdrError(error.kind, error.cause, _STILL_DELIVERS) from None
        except msgspec.DecodeError:
            cause = f"{self.command.argv[0]} does not answer as herdr 0.9 does"
            raise HerdrError("no-reply", cause, _STILL_DELIVERS) from None
        version = tuple(map(int, re.findall(r"\d+", server.version or "")[:3]))
        if not server.running:
            cause = f"no herdr server is running at {server.socket}; start one with `herdr`"
        elif server.compatible is False:
            cause = f"herdr's server ({server.version}) does not fit its command; restart it"
        elif version and version < _OLDEST:
            cause = f"herdr {server.version} is too old; pactive needs 0.9.0 or later"
        else:
            pinned = {SOCKET_VARIABLE: server.socket} if server.socket else {}
            return Herdr(replace(self.command, env=self.command.env | pinned), self.timeout_ms)
        raise HerdrError("server_not_running", cause, _STILL_DELIVERS)

    def ask(self, *args: str) -> Result:
        return _result(self._run(args, _QUERY_MS))

    def change(self, *args: str) -> Result:
        return _result(self._run(args, self.timeout_ms))

    def agent(self, target: str) -> Pane | None:
        try:
            return self.ask("agent", "get", target).agent
        except HerdrError as error:
            if error.kind == "agent_not_found":
                return None
            raise

    def panes(self) -> Mapping[str, Pane]:
        """Return the panes by terminal id, the one id that herdr never gives to another pane."""
        return {pane.terminal_id: pane for pane in self.ask("pane", "list").panes}

    def foreground(self, pane: Pane) -> Foreground:
        return self.ask("pane", "process-info", "--pane", pane.pane_id).process_info or Foreground()

    def sizes(self, pane: Pane) -> Mapping[str, Size]:
        """The size of each pane in that pane's tab, by pane id."""
        layout = self.ask("pane", "layout", "--pane", pane.pane_id).layout or _Layout()
        return {each.pane_id: each.rect for each in layout.panes}

    def _run(self, args: tuple[str, ...], limit_ms: int) -> str:
        command = replace(self.command, argv=(*self.command.argv, *args), cwd="/")
        limit_ms = min(limit_ms, self.timeout_ms)
        done = run_command(command, limit_ms / 1000)
        if done.cut == "not-started":
            cause = f"cannot start {command.argv[0]} ({done.stderr})"
            raise HerdrError("not-started", f"{cause}; install herdr, or set PACTIVE_HERDR_BIN")
        if done.cut:
            raise HerdrError("no-reply", f"herdr did not answer within {limit_ms} ms")
        if done.exit_code == 0:
            return done.stdout
        if error := _decoded(done.stderr).error:
            raise HerdrError(error.code, f"herdr says {error.code}: {error.message}")
        kind = "usage" if done.exit_code == 2 else "no-reply"
        raise HerdrError(kind, f"herdr exits {done.exit_code}: {done.stderr.strip()[-400:]}")


def _result(stdout: str) -> Result:
    """Parse a reply. An empty one is valid, since `pane run` prints nothing."""
    result = _decoded(stdout).result if stdout.strip() else Result()
    if result is None:
        raise HerdrError("no-reply", f"herdr's reply cannot be read: {stdout[:200]!r}")
    return result


def _decoded(text: str) -> _Reply:
    return decoded(text.strip().rpartition("\n")[2].encode(), _Reply) or _Reply()
