"""Makes a set-up command or a done test use the worktree's files, and not the checkout's."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.worktrees.worktree import Worktree, is_within


def in_worktree(command: StoredCommand, worktree: Worktree) -> StoredCommand:
    """Return set-up or a test as it runs in the worktree.

    Its folder, its words and the paths on which it finds programs and modules lead to the
    worktree's copies. A turn keeps its paths, or the model's files could run outside its sandbox.
    """

    def copies(paths: Iterable[str]) -> list[str]:
        return [*filter(None, (_counterpart(path, worktree) for path in paths))]

    argv = tuple(_counterpart(word, worktree) or word for word in command.argv)
    cwd = _counterpart(command.cwd, worktree)
    folders = command.env.get("PATH", os.defpath).split(os.pathsep)
    env = command.env | {"PATH": os.pathsep.join((*copies(folders), *folders))}
    if modules := copies(_editable_installs([os.path.dirname(command.argv[0]), *folders])):
        env["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(modules))
    cwd = cwd if cwd and os.path.isdir(cwd) else worktree.workdir
    return replace(command, argv=argv, cwd=cwd, env=env)


def _counterpart(path: str, worktree: Worktree) -> str | None:
    """Return the worktree's copy of what an absolute path names in the checkout, if it has one."""
    if not (os.path.isabs(path) and is_within(os.path.realpath(path), worktree.checkout)):
        return None
    inner = os.path.relpath(os.path.realpath(path), worktree.checkout)
    copy = os.path.normpath(os.path.join(worktree.folder, inner))
    return copy if os.path.exists(copy) else None


def _editable_installs(program_folders: Iterable[str]) -> Iterator[str]:
    """Yield the folders from which the Pythons there import what `pip install -e` installed."""
    for folder in filter(os.path.isabs, program_folders):
        with suppress(OSError):
            for site in Path(folder).parent.glob("lib/python*/site-packages"):
                for file in sorted(site.glob("*.pth")):
                    yield from os.fsdecode(file.read_bytes()).splitlines()
                # For a flat layout, setuptools writes a module that maps each package to its path.
                for file in sorted(site.glob("__editable__*.py")):
                    mapped = re.findall(r"'([\w.]+)': '(/[^']*)'", os.fsdecode(file.read_bytes()))
                    for name, path in mapped:
                        if path.endswith(inner := f"/{name.replace('.', '/')}"):
                            yield path.removesuffix(inner)
