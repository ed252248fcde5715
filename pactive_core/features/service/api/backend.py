"""What cron, systemd and launchd have in common."""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from zlib import crc32

from pactive_core.errors import InvalidValue, ServiceError
from pactive_core.ledger.root import Root
from pactive_core.runtime.process.child_environment import child_environment

_TOOL_WAIT_SECONDS = 60
# Backslashes, control characters, and bytes that are not UTF-8.
_UNQUOTABLE = r"[\\\x00-\x1f\x7f-\x9f\ud800-\udfff]"


class Scheduler(ABC):
    """One state root's entry with the system's scheduler. Each root has an entry of its own."""

    kind: str

    def __init__(self, root: Root, ensure_fleet: bool = False) -> None:
        self.root = root.path
        self.name = f"pactive-{crc32(os.fsencode(root.path)):08x}"
        self._options = ["--ensure-fleet"] if ensure_fleet else []

    def command(self, verb: str) -> list[str]:
        """Return the words that run `pactive VERB` from this installation."""
        script = os.path.join(os.path.dirname(sys.executable), "pactive")
        program = [script] if os.path.exists(script) else [sys.executable, "-m", "pactive_cli"]
        for path in (self.root, program[0]):
            if re.search(_UNQUOTABLE, path):
                raise InvalidValue(f"{self.kind} cannot be given the path {path!r}", "Move it.")
        return [*program, verb, *self._options]

    @property
    @abstractmethod
    def where(self) -> str: ...

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def installed(self) -> str | None:
        """Return the text that is there now."""

    @abstractmethod
    def install(self) -> None: ...

    @abstractmethod
    def uninstall(self) -> None: ...

    def is_running(self) -> bool:
        """Whether the system acts on the installed entry."""
        return True

    def missing_settings(self, installed: str) -> list[str]:
        """List the settings that this version writes and the text lacks. Values are the user's."""
        return []

    def warnings(self) -> list[str]:
        return []


class FileScheduler(Scheduler):
    """A scheduler that is given a file, and then told of it."""

    setting_pattern: str
    """Finds the name of each setting in the file."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    def reload(self) -> None:
        """Tell the system that the file has changed or gone."""

    def basic_text(self) -> str:
        """Return the text without any setting for which the system has to be asked."""
        return self.text()

    def missing_settings(self, installed: str) -> list[str]:
        present = re.findall(self.setting_pattern, installed)
        wanted = re.findall(self.setting_pattern, self.basic_text())
        return [name for name in wanted if name not in present]

    def installed(self) -> str | None:
        with (
            self._trying_to("read"),
            suppress(FileNotFoundError),
            open(self.where, encoding="utf-8", errors="replace") as file,
        ):
            return file.read()
        return None

    def install(self) -> None:
        before = self.installed()
        self._write(self.text())
        try:
            self.start()
        except ServiceError:
            # Left in place, the file would be taken for a service that works.
            with suppress(ServiceError):
                self._go_back_to(before)
            raise

    def uninstall(self) -> None:
        self.stop()
        self._remove()

    def _go_back_to(self, text: str | None) -> None:
        if text is None:
            with suppress(ServiceError):
                self.stop()
            self._remove()
        else:
            self._write(text)
            self.start()

    def _write(self, text: str) -> None:
        from pactive_core.runtime.adapters.install import write_files

        with self._trying_to("write"):
            write_files({self.where: text.encode()})

    def _remove(self) -> None:
        with self._trying_to("remove"), suppress(FileNotFoundError):  # systemctl removes a link.
            os.unlink(self.where)
        self.reload()

    @contextmanager
    def _trying_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ServiceError(
                f"cannot {verb} {self.where}: {error.strerror or error}",
                "Check that it and its folder are yours, and try again.",
            ) from error


def call(*argv: str, stdin: bytes = b"", unless: bytes | None = None) -> bytes:
    """Run a tool and return its stdout. A failure raises, unless its stderr matches `unless`."""
    import subprocess

    try:
        done = subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            env=child_environment() | {"LC_ALL": "C"},
            timeout=_TOOL_WAIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        other = "Install it, or choose another of --cron, --systemd and --launchd."
        raise ServiceError(f"cannot run {argv[0]}: {error}", other) from None
    if done.returncode == 0:
        return done.stdout
    if unless and re.search(unless, done.stderr):
        return b""
    said = done.stderr.decode(errors="replace").strip()
    raise ServiceError(f"`{' '.join(argv)}` exits {done.returncode}: {said}")
