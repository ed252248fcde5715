"""`Host`, the interface of a host's adapter. The launcher loads this, so it imports little."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from pactive_core.errors import HostMissing, InvalidValue


class Plan(NamedTuple):
    """How a host is started with pactive in it."""

    argv: list[str]
    env: dict[str, str]
    """The variables to add to the environment."""
    files: dict[str, bytes]
    """The files to write first, by path. Those that are up to date are left out."""


class Host(ABC):
    """A program in which people talk to an agent."""

    name: str
    """The host's name, which is also its program's."""
    injection: str
    """In a few words, how a prompt gets into its conversation."""
    start: str
    """The command that starts it once the plugin is installed."""

    @property
    def binary_variable(self) -> str:
        return f"PACTIVE_{self.name.upper()}_BIN"

    def program(self) -> str:
        return os.environ.get(self.binary_variable) or self.name

    def binary(self) -> str:
        """Return the program's absolute path, or raise `HostMissing`."""
        from shutil import which

        if found := which(os.path.expanduser(self.program())):
            return os.path.abspath(found)
        raise HostMissing(
            f"cannot find the program {self.program()!r}",
            f"Install {self.name}, or set {self.binary_variable} to its path.",
        )

    def lacks(self) -> str | None:
        """Say what will not work in this host, if anything, and how to fix that."""
        return None

    @abstractmethod
    def plan(self, args: Sequence[str]) -> Plan:
        """Plan a start with these arguments. This writes nothing, and works without the host."""

    @abstractmethod
    def install(self) -> None:
        """Make the host load the plugin by itself. Doing it twice changes nothing."""

    @abstractmethod
    def uninstall(self) -> list[str]:
        """Remove the plugin. Returns the paths that stay, as they hold the user's own settings."""

    @abstractmethod
    def present(self) -> list[str]:
        """The paths at which something of ours is there now."""

    @abstractmethod
    def missing(self) -> list[str]:
        """The paths that an install would write, since they are absent or differ."""


class HeadlessHost(Host):
    """A host that only runs headless turns. It has no plugin, and so no live sessions."""

    def plan(self, args: Sequence[str]) -> Plan:
        self._refuse()

    def install(self) -> None:
        self._refuse()

    def uninstall(self) -> list[str]:
        return []

    def present(self) -> list[str]:
        return []

    def missing(self) -> list[str]:
        return []

    def _refuse(self) -> NoReturn:
        raise InvalidValue(
            f"{self.name} is headless only, so it has no plugin and no live sessions",
            f"To give it runs: pactive assistant bind default --host {self.name} --confirm",
        )
