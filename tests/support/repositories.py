"""Real git repositories, and an assistant whose turns are shell scripts that work in them."""

import os
import subprocess
from pathlib import Path

import pytest


def git(folder, *args):
    who = "-c", "user.name=Pat", "-c", "user.email=pat@example.com"
    done = subprocess.run(["git", *who, *args], cwd=folder, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout).strip()


def make_repository(folder, **files):
    """A repository with one commit on `main`, which has `code` and `src/part`."""
    (folder / "src").mkdir(parents=True)
    for name, text in {"code": "broken\n", "src/part": "part\n", **files}.items():
        (folder / name).write_text(text)
    git(folder, "init", "-qb", "main", "--template=")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Begin")
    return folder


def leave_unfinished_work(folder):
    (folder / "code").write_text("staged\n")
    git(folder, "add", "code")
    (folder / "code").write_text("half done\n")
    (folder / "draft").write_text("untracked\n")
    os.utime(folder / "src/part", (1, 1))  # `git status` would now rewrite the index.


def bytes_of(checkout):
    """Each file with its time, but for git's objects and the runs' branches."""
    apart = ".git/objects/", ".git/refs/heads/pactive/", ".git/logs/refs/heads/pactive/"
    files = {str(p.relative_to(checkout)): p for p in checkout.rglob("*") if p.is_file()}
    return {
        name: (path.read_bytes(), path.stat().st_mtime_ns)
        for name, path in files.items()
        if not name.startswith(apart)
    }


def worktrees_in(home):
    return sorted(Path(home, ".local/share/pactive-worktrees").glob("*"))


def sh(script):
    """A command in which `git` has an author, as an agent's would."""
    return ["sh", "-ec", 'git() { command git -c user.name=A -c user.email=a@b "$@"; }; ' + script]


@pytest.fixture(name="home")
def home_fixture(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.fixture(name="repo")
def repo_fixture(tmp_path, home):
    return make_repository(tmp_path / "repo")
