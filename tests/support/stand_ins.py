"""Small programs in a host's place, and a look at all that a command left on disk."""

import os
import shutil


def stand_in(cli, host, script):
    """A shell script, which the command will take for that host."""
    (folder := cli.folder / "bin").mkdir(exist_ok=True)
    (path := folder / host).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    cli.env[f"PACTIVE_{host.upper()}_BIN"] = str(path)
    return path


def without_hosts(cli):
    """A PATH with only what the stand-ins need, since the user's own may hold a real host."""
    (folder := cli.folder / "tools").mkdir()
    for name in ("cat", "sh"):
        (folder / name).symlink_to(shutil.which(name))
    cli.env["PATH"] = str(folder)


def tree(folder):
    """Every path under the folder, with a file's content and when it was written."""
    return {
        os.path.relpath(path, folder): path.is_file()
        and (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
    }
