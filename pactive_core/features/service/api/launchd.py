"""A launch agent that runs the daemon, and its log, which launchd leaves public and unrotated."""

import os
import re
import threading
import time
from contextlib import suppress
from functools import cached_property

from pactive_core.errors import ServiceError
from pactive_core.features.service.api.backend import FileScheduler, call
from pactive_core.features.service.api.marker import VARIABLE
from pactive_core.ledger.posix import wait_until
from pactive_core.ledger.root import open_private

_EXIT_SECONDS = 30
_UNLOAD_SECONDS = _EXIT_SECONDS + 15
_ABSENT = b"No such process|Could not find|Domain does not support"
# launchd holds on to a label for some seconds after its job has ended.
_LABEL_IN_USE = r"Bootstrap failed: (5|37):"
_LARGEST_LOG_BYTES = 1024 * 1024
_LOG_POLL_SECONDS = 1
_STDERR = 2


class Launchd(FileScheduler):
    kind = "launchd"
    setting_pattern = r"<key>(\w+)</key>"

    @property
    def where(self) -> str:
        return os.path.expanduser(f"~/Library/LaunchAgents/{self.name}.plist")

    def text(self) -> str:
        agent = self._agent()
        # One session type only: an agent that lists both is started twice.
        return _plist(agent if self._has_gui else agent | {"LimitLoadToSessionType": "Background"})

    def basic_text(self) -> str:
        return _plist(self._agent())

    def is_running(self) -> bool:
        return bool(re.search(rb"\bpid = \d", _describe(f"{self._domain}/{self.name}")))

    def start(self) -> None:
        self.stop()
        call("launchctl", "enable", f"{self._domain}/{self.name}")
        if not wait_until(lambda: self._bootstrap(may_retry=True), _UNLOAD_SECONDS, 1):
            self._bootstrap(may_retry=False)

    def stop(self) -> None:
        for kind in ("gui", "user"):
            _unload(f"{_domain(kind)}/{self.name}")

    def warnings(self) -> list[str]:
        if self._has_gui:
            return []
        return [
            "you are not logged in at this Mac's screen, so it runs without your Keychain, and "
            "may not start after a reboot; install it again once you have logged in there"
        ]

    def _agent(self) -> dict[str, object]:
        return {
            "Label": self.name,
            "ProgramArguments": self.command("daemon"),
            "EnvironmentVariables": {"PACTIVE_STATE_DIR": self.root, VARIABLE: self.kind},
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": _EXIT_SECONDS,
            # launchd throttles the CPU and disk of every other type, and of all that it starts.
            "ProcessType": "Interactive",
            "StandardErrorPath": log_path(self.root),
        }

    def _bootstrap(self, may_retry: bool) -> bool:
        """Load the job. If `may_retry`, a label that is still in use gives False and no error."""
        try:
            call("launchctl", "bootstrap", self._domain, self.where)
        except ServiceError as error:
            if may_retry and re.search(_LABEL_IN_USE, error.cause):
                return False
            raise
        return True

    @property
    def _domain(self) -> str:
        return _domain("gui" if self._has_gui else "user")

    @cached_property
    def _has_gui(self) -> bool:
        """Whether the `gui` domain exists, which takes a login at the screen and not by SSH."""
        try:
            return bool(_describe(_domain("gui")))
        except ServiceError:
            return True  # The text can be printed on any system. Installing names the fault.


def _domain(kind: str) -> str:
    return f"{kind}/{os.getuid()}"


def _describe(target: str) -> bytes:
    """Return what launchd says of a domain or a job, or nothing if there is no such thing."""
    return call("launchctl", "print", target, unless=_ABSENT)


def _unload(job: str) -> None:
    """Unload a job if it is there, and wait for it: `bootout` may return sooner."""
    call("launchctl", "bootout", job, unless=_ABSENT + b"|in progress")
    if not wait_until(lambda: not _describe(job), _UNLOAD_SECONDS, 1):
        raise ServiceError(f"launchd has not unloaded {job} in {_UNLOAD_SECONDS} seconds")


def _plist(agent: dict[str, object]) -> str:
    import plistlib

    return plistlib.dumps(agent).decode()


def log_path(state_dir: str) -> str:
    return os.path.join(state_dir, "daemon.log")


def rotate_stderr(state_dir: str) -> None:
    """If stderr is the state root's log, keep that private and small while this process lives."""
    path = log_path(state_dir)
    with suppress(OSError):  # There is no log, or stderr is closed.
        if os.path.samestat(os.fstat(_STDERR), os.stat(path)):
            os.fchmod(_STDERR, 0o600)
            _rotate(path)  # At once, since a daemon that is refused exits, and is started again.
            threading.Thread(target=_keep_rotating, args=(path,), daemon=True).start()


def _keep_rotating(path: str) -> None:
    while True:
        time.sleep(_LOG_POLL_SECONDS)
        with suppress(OSError):  # The disk may be full. The next poll tries again.
            _rotate(path)


def _rotate(path: str) -> None:
    if os.fstat(_STDERR).st_size > _LARGEST_LOG_BYTES:
        with suppress(FileNotFoundError):
            os.replace(path, f"{path}.1")
        with open_private(path, "ab") as file:
            os.dup2(file.fileno(), _STDERR)
