"""Keeps a process on the code that it started with, and notices when that is upgraded."""

import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from types import ModuleType
from typing import NamedTuple

_OWN_PACKAGES = ("pactive_core", "pactive_adapters", "pactive_cli")
# uv and pipx also replace the dependencies, and recording a turn may be the first to need these.
_LATE_DEPENDENCIES = ("cronsim", "dotenv")

_TRIAL_SECONDS = 20
# It runs on whatever version is installed, so it uses only public names.
_TRIAL = """
import csv, importlib.metadata
package = importlib.metadata.distribution("pactive")
for path, *_ in csv.reader((package.read_text("RECORD") or "").splitlines()):
    if not path.endswith(".pyc"):
        package.locate_file(path).stat()
import pactive_core
pactive_core.Pactive("/").daemon()
"""


class _Version(NamedTuple):
    """What tells a file from one that replaces it. Both may have the same version number."""

    inode: int
    size: int
    modified: float


class _KeptSource(SourceFileLoader):
    """Loads a module from a copy of its file in memory, or from bytecode made of that file."""

    def __init__(self, name: str, path: str, version: _Version) -> None:
        super().__init__(name, path)
        self._version = version
        with open(path, "rb") as file:
            self._compressed = zlib.compress(file.read(), 1)

    def get_data(self, path: str) -> bytes:
        return zlib.decompress(self._compressed) if path == self.path else super().get_data(path)

    def path_stats(self, path: str) -> dict[str, float]:
        return {"mtime": self._version.modified, "size": self._version.size}

    def set_data(self, path: str, data: object, *, _mode: int = 0) -> None:
        """Write no bytecode, since the folder may now be another version's."""


class Installation:
    """pactive's files as they are now. As an import finder, it serves them from memory."""

    def __init__(self) -> None:
        self._sources: dict[str, _KeptSource] = {}
        self._own: dict[str, _Version] = {}
        for package in (*_OWN_PACKAGES, *_LATE_DEPENDENCIES):
            for name, path in _modules_of(package):
                if version := _version_of(path):
                    if package in _OWN_PACKAGES:
                        self._own[path] = version
                    if name not in sys.modules:
                        with suppress(OSError):  # An upgrade is under way.
                            self._sources[name] = _KeptSource(name, path, version)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        source = self._sources.get(name)
        return spec_from_file_location(name, source.path, loader=source) if source else None

    def changes(self) -> dict[str, _Version | None]:
        """Return the files that have since been replaced or removed, each as it is now."""
        found = {path: _version_of(path) for path in self._own}
        return {path: now for path, now in found.items() if now != self._own[path]}


@cache
def keep_code() -> Installation:
    """Have this process import pactive's modules as they are now, whatever is installed later.

    Most modules load on first use, and those of two versions do not fit together.
    """
    installation = Installation()
    sys.meta_path.insert(0, installation)
    with suppress(ImportError, OSError):  # An upgrade is under way.
        import_module("pactive_core.adapter")  # It reads its table of names from another file.
    return installation


def why_it_cannot_start(check: Sequence[str] = ()) -> str | None:
    """Try what is installed now in a new process, and then the command `check`, if any."""
    import subprocess

    from pactive_core.runtime.process.child_environment import child_environment

    env = child_environment()
    for argv in filter(None, ([sys.executable, "-P", "-c", _TRIAL], check)):
        try:
            done = subprocess.run(
                argv, input=b"", capture_output=True, env=env, timeout=_TRIAL_SECONDS
            )
        except subprocess.TimeoutExpired:
            return f"it takes over {_TRIAL_SECONDS} seconds"
        except OSError as error:
            return str(error)
        if done.returncode:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return last_line or f"it exits {done.returncode}"
    return None


def _modules_of(package: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the file of each module in a package."""
    spec = find_spec(package)
    for top in (spec and spec.submodule_search_locations) or ():
        for folder, subfolders, files in os.walk(top):
            subfolders[:] = [each for each in subfolders if each != "__pycache__"]
            parent = package + folder.removeprefix(top).replace(os.sep, ".")
            for stem, extension in map(os.path.splitext, files):
                if extension == ".py":
                    name = parent if stem == "__init__" else f"{parent}.{stem}"
                    yield name, os.path.join(folder, stem + extension)


def _version_of(path: str) -> _Version | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return _Version(stat.st_ino, stat.st_size, stat.st_mtime)
