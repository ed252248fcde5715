"""The plugins' files: where they are, and how a copy of them is put into a host's own folder."""

import json
import os
import sys
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress

from pactive_core import Host, HostError
from pactive_core.adapter import write_files

RUN_VARIABLES = (
    *("PACTIVE_STATE_DIR", "PACTIVE_PARENT_STATE_DIR", "PACTIVE_ANCESTORS"),
    *("PACTIVE_ASSISTANT", "PACTIVE_RUN_ID"),
)
"""The variables that tell pactive's MCP server whose turn it serves."""


def packaged(name: str) -> str:
    """The path of a plugin's file in the package. Targets use it, to run the same whoever ticks."""
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), name)


def source(name: str) -> str:
    """The path of a plugin's file under `$PACTIVE_HOME` if that is set, else in the package."""
    home = os.environ.get("PACTIVE_HOME")
    if not home:
        return packaged(name)
    path = os.path.abspath(os.path.join(os.path.expanduser(home), name))
    if not os.path.isfile(path):
        raise _unreadable(path, "there is no such file")
    return path


def read_source(name: str) -> bytes:
    try:
        with open(source(name), "rb") as file:
            return file.read()
    except OSError as error:
        raise _unreadable(source(name), error.strerror) from None


def _unreadable(path: str, why: str | None) -> HostError:
    return HostError(
        f"cannot read the plugin's file {path}: {why}",
        "Unset PACTIVE_HOME, or point it at a copy of the pactive_adapters folder.",
    )


def pactive_command(*args: str) -> list[str]:
    """The command line of this pactive. `-P` keeps the host's folder off the import path."""
    return [sys.executable, "-P", "-m", "pactive_cli", *args]


def bridge_variable() -> dict[str, str]:
    return {"PACTIVE_BRIDGE": json.dumps(pactive_command("bridge"))}


def as_json(value: object) -> bytes:
    return f"{json.dumps(value, indent=2)}\n".encode()


def content_of(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def differing(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {path: content for path, content in files.items() if content_of(path) != content}


def remove_if_empty(*folders: str) -> None:
    for folder in folders:
        with suppress(OSError):
            os.rmdir(folder)


class FolderHost(Host):
    """A host whose install is one folder of ours, which it finds by itself."""

    shipped: tuple[str, ...]
    """The plugin's files, which keep their relative paths."""

    @abstractmethod
    def folder(self) -> str: ...

    @abstractmethod
    def manifests(self) -> dict[str, bytes]:
        """The generated files that make the folder a package to this host, by relative path."""

    def files(self) -> dict[str, bytes]:
        files = {name: read_source(name) for name in self.shipped} | self.manifests()
        return {os.path.join(self.folder(), name): content for name, content in files.items()}

    def install(self) -> None:
        write_files(differing(self.files()))

    def uninstall(self) -> list[str]:
        from shutil import rmtree

        if os.path.lexists(self.folder()):
            rmtree(self.folder())
            remove_if_empty(os.path.dirname(self.folder()))
        return []

    def present(self) -> list[str]:
        return [self.folder()] if os.path.lexists(self.folder()) else []

    def missing(self) -> list[str]:
        return list(differing(self.files()))
