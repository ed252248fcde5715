"""Reads env files, and keeps the secrets that the mask knows by value, in memory only."""

import io
import os
import stat
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pactive_core.errors import InvalidValue
from pactive_core.model.text.mask import Mask
from pactive_core.model.text.secrets import Secret, secrets_in

_LARGEST_FILE_BYTES = 1024 * 1024


class KnownSecrets:
    """The secrets of this process's environment, and of one state root's env files and login.

    A value stays known after it was replaced, since a command that is running still has it.
    """

    def __init__(
        self, env_files: Callable[[], Iterable[str]], login: Callable[[], Mapping[str, str]] = dict
    ) -> None:
        self._env_files, self._login = env_files, login
        self._last_login: Mapping[str, str] = {}
        self._mutex = threading.RLock()
        self._known: dict[str, Secret] = {}
        self._environment: Mapping[Any, Any] = {}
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
            # A copy of `os.environ` decodes each variable, so the dict behind it is compared.
            if (encoded := getattr(os.environ, "_data", os.environ)) != self._environment:
                self._environment = copy = dict(encoded)
                self.learn({os.fsdecode(name): os.fsdecode(copy[name]) for name in copy})
            if (login := self._login()) != self._last_login:
                self.learn(login)
                self._last_login = login
            for path in paths:
                self._read(path)
            return Mask(self._known)

    def _read(self, path: str) -> None:
        """Learn an env file's secrets. A fault in it is reported when its command starts."""
        with suppress(OSError):
            if not stat.S_ISREG(os.stat(path).st_mode):
                return  # Reading a pipe could block, and would use up what the command needs.
            with open(path, "rb") as file:
                content = file.read(min(os.fstat(file.fileno()).st_size, _LARGEST_FILE_BYTES))
            if content != self._contents.get(path):
                text = content.decode("utf-8-sig", errors="replace")
                for entry in _entries_in(text):  # One by one, since a name may come twice.
                    self.learn({entry.name or "": entry.value})
                self._contents[path] = content


class EnvEntry(NamedTuple):
    """One `NAME=value`. A line that is anything else has no name."""

    line: int
    name: str | None
    value: str = ""
    is_literal: bool = False
    """Single quotes show that no expansion was meant."""


def env_entries(path: str) -> list[EnvEntry]:
    """The file's entries, as written: `$NAME` stays text. Any fault raises `InvalidValue`."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            found = [*_entries_in(file.read())]
    except OSError as error:
        raise InvalidValue(f"cannot read the env file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidValue(f"the env file {path} is not saved as UTF-8") from None
    if bad := next((entry for entry in found if entry.name is None), None):
        raise InvalidValue(f"line {bad.line} of the env file {path} is not NAME=value")
    return found


def _entries_in(text: str) -> Iterator[EnvEntry]:
    """The entries of a file's text, and its lines that are at fault."""
    from dotenv.parser import parse_stream

    for name, value, (source, line), is_bad in parse_stream(io.StringIO(text, None)):
        line += source[: len(source) - len(source.lstrip())].count("\n")
        if is_bad or "\0" in source or (name and (value is None or not name.isidentifier())):
            yield EnvEntry(line, None)
        elif name and value is not None:
            yield EnvEntry(line, name, value, source.partition("=")[2].lstrip().startswith("'"))
