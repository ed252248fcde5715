"""Runs git for pactive's own steps: with no hook, signing, prompt or background work."""

import os
import subprocess
from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.runtime.process import kill

SECONDS = 600
"""How long one git command may take."""

_SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false"),
    *("gc.auto=0", "maintenance.auto=false", "log.showSignature=false", "core.ignoreStat=false"),
    "core.fsync=objects,reference",  # A commit must be on disk before its files are removed.
    "core.packedRefsTimeout=10000",
)
_OPTIONS = ("--no-optional-locks", *(word for each in _SETTINGS for word in ("-c", each)))


class GitError(Exception):
    """A step with git could not be done. The message says why, for the run's record."""


class Git(Struct, frozen=True):
    """Git in one folder. It gets only `env`, so no `GIT_*` variable of whoever ticks counts."""

    cwd: str
    env: Mapping[str, str]
    checkpoint: Callable[[], None] = lambda: None
    """Called before and after each command. It raises if the work is to stop."""

    def at(self, cwd: str, **env: str) -> "Git":
        """Return git in another folder, with more variables."""
        return replace(self, cwd=cwd, env={**self.env, **env})

    def __call__(self, *args: str, stdin: str = "") -> str:
        """Return what the command prints, less its last newline, or raise if it fails."""
        return self._run(args, stdin, may_say_no=False) or ""

    def ask(self, *args: str) -> str | None:
        """Return what the command prints, or None if it exits 1, which is how git says no."""
        return self._run(args, "", may_say_no=True)

    def fields(self, command: str, *args: str) -> list[str]:
        """Return the fields of a listing, in which a file's name is exactly as it is on disk."""
        return self(command, "-z", *args).split("\0")[:-1]

    def commit_of(self, revision: str) -> str | None:
        """Return the id of the commit that the revision names, if there is one."""
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def _run(self, args: tuple[str, ...], stdin: str, *, may_say_no: bool) -> str | None:
        self.checkpoint()
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                ("git", *_OPTIONS, *args),
                cwd=self.cwd,
                env={**self.env, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"git cannot be started: {error}") from None
        with process:
            try:
                stdout, stderr = process.communicate(os.fsencode(stdin), SECONDS)
            except subprocess.TimeoutExpired:
                kill.stop(process.pid, {})
                raise GitError(f"git {args[0]} did not end in {SECONDS} s") from None
        self.checkpoint()
        if (code := process.returncode) and not (code == 1 and may_say_no):
            said = stderr.decode(errors="replace").strip()[-1000:]
            raise GitError(f"git {args[0]} failed: {said or f'it exits {code}'}")
        return None if code else os.fsdecode(stdout).removesuffix("\n")
