"""What cron, systemd and launchd have in common."""

import os
import sys
from abc import ABC, abstractmethod
from zlib import crc32

from pactive_core.errors import InvalidValue, ServiceError
from pactive_core.ledger.root import Root

_TOOL_WAIT_SECONDS = 60


class Scheduler(ABC):
    kind: str

    def __init__(self, root: Root, ensure_fleet: bool = False) -> None:
        self.root = root.path
        self.name = f"pactive-{crc32(os.fsencode(root.path)):08x}"
        """Each state root has an entry of its own."""
        self._options = ["--ensure-fleet"] if ensure_fleet else []

    def command(self, verb: str) -> list[str]:
        script = os.path.join(os.path.dirname(sys.executable), "pactive")
        program = [script] if os.path.exists(script) else [sys.executable, "-m", "pactive_cli"]
        for path in (self.root, program[0]):
            if "\\" in path or not path.isprintable():
                raise InvalidValue(f"{self.kind} cannot be given the path {path!r}", "Move it.")
        return [*program, verb, *self._options]

    @property
    @abstractmethod
    def where(self) -> str: ...

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def installed(self) -> str | None:
        """The text that is there now."""

    @abstractmethod
    def install(self) -> None: ...

    @abstractmethod
    def uninstall(self) -> None: ...

    def cautions(self) -> list[str]:
        return []


class FileScheduler(Scheduler):
    """A scheduler that is given a file, and then told of it."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    def installed(self) -> str | None:
        try:
            with open(self.where, encoding="utf-8", errors="replace") as file:
                return file.read()
        except FileNotFoundError:
            return None

    def install(self) -> None:
        from pactive_core.runtime.hosts import write_files

        before = self.installed()
        write_files({self.where: self.text().encode()})
        try:
            self.start()
        except ServiceError:
            # Left in place, the file would make the next install think that it has nothing to do.
            os.unlink(self.where) if before is None else write_files({self.where: before.encode()})
            raise

    def uninstall(self) -> None:
        self.stop()
        os.unlink(self.where)


def call(*argv: str, stdin: bytes = b"", unless: tuple[bytes, ...] = ()) -> bytes:
    """The tool's stdout. A failure raises, but one that says a word of `unless` gives nothing."""
    import subprocess

    try:
        done = subprocess.run(
            argv,
            input=stdin,
            capture_output=True,
            env=os.environ | {"LC_ALL": "C"},
            timeout=_TOOL_WAIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        other = "Install it, or choose another of --cron, --systemd and --launchd."
        raise ServiceError(f"cannot run {argv[0]}: {error}", other) from None
    if done.returncode == 0:
        return done.stdout
    if any(words in done.stderr for words in unless):
        return b""
    said = done.stderr.decode(errors="replace").strip()
    raise ServiceError(f"`{' '.join(argv)}` exits {done.returncode}: {said}")
