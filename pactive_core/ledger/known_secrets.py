"""Gathers the secrets that the mask knows by their values. They are kept in memory only."""

import os
import stat
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from pactive_core.errors import InvalidValue
from pactive_core.model.text.mask import Mask
from pactive_core.model.text.secrets import Secret, secrets_in

_LARGEST_FILE_BYTES = 1024 * 1024


class KnownSecrets:
    """The secrets of this process's environment, and of one state root's env files.

    A value stays known after it was replaced, since a command that is running still has it.
    """

    def __init__(self, env_files: Callable[[], Iterable[str]]) -> None:
        self._env_files = env_files
        self._mutex = threading.RLock()
        self._known: dict[str, Secret] = {}
        self._environment: dict[str, str] = {}
        self._contents: dict[str, bytes] = {}

    def learn(self, variables: Mapping[str, str]) -> None:
        """Know the secrets among these variables too."""
        if not all(isinstance(each, str) for each in (*variables, *variables.values())):
            raise InvalidValue("the names and values of the variables must be strings")
        found = secrets_in(variables)
        with self._mutex:
            self._known = self._known | found  # Another thread's mask may be using the old one.

    def mask(self, env_files: Iterable[str] | None = None) -> Mask:
        """The mask as of now. The env files are those that the ledger names, unless given."""
        paths = [*(self._env_files() if env_files is None else env_files)]
        with self._mutex:
            if (environment := os.environ.copy()) != self._environment:
                self._environment = environment
                self.learn(environment)
            for path in paths:
                self._read(path)
            return Mask(self._known)

    def _read(self, path: str) -> None:
        """A file that is missing or at fault is reported when its command is to start."""
        with suppress(OSError):
            if not stat.S_ISREG(os.stat(path).st_mode):
                return  # Reading a pipe could block, and would use up what the command needs.
            with open(path, "rb") as file:
                content = file.read(min(os.fstat(file.fileno()).st_size, _LARGEST_FILE_BYTES))
            if content != self._contents.get(path):
                from pactive_core.ledger.env_files import entries_in

                text = content.decode(errors="replace").removeprefix("\ufeff").replace("\r\n", "\n")
                for entry in entries_in(text):  # One by one, since a name may come twice.
                    self.learn({entry.name or "": entry.value})
                self._contents[path] = content
