"""Kills a tick at each write, sync and start of a program in a worktree's life.

Arguments: a folder to work in, and the number of cases in a sample.
"""

import itertools
import os
import shutil
import signal
import sys
import threading
from functools import partial
from pathlib import Path

from faults.extent import sample
from faults.forking import fork, load_pactive
from faults.striking import changes_a_file
from pactive_core import Pactive
from pactive_core.ledger import posix
from support.agents import lift_limits
from support.repositories import (
    bytes_of,
    git,
    leave_unfinished_work,
    make_repository,
    sh,
    worktrees_in,
)

TURNS = {
    "plain": "echo fixed > code",
    "secret": "echo ghp_$(echo a1B2c3D4e5F6g7H8i9J0k1L2) > key; echo fixed > code",
}


def is_a_step(event, call):
    """A program's start counts twice, since a kill just after it leaves that program running."""
    if event in ("c_call", "c_return") and call.__name__ == "fork_exec":
        return True
    return event == "c_call" and (changes_a_file(call) or call is os.rmdir)


def tick(folder, kill_at=None):
    steps = itertools.count()

    def on_call(frame, event, call):
        if is_a_step(event, call) and next(steps) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    p = Pactive(folder / "state")
    threading.setprofile(on_call)
    sys.setprofile(on_call)
    p.tick()
    sys.setprofile(None)
    (folder / "steps").write_text(str(next(steps)))


def in_a_child(work):
    return os.waitstatus_to_exitcode(os.waitpid(fork(work), 0)[1])


def play(folder, turn, step):
    """Return how many steps the last tick took, which with no `step` is the only one."""
    repo = make_repository(folder / "repo")
    leave_unfinished_work(repo)
    before, os.environ["HOME"] = bytes_of(repo), str(folder)
    lift_limits(p := Pactive(folder / "state"))
    agent = sh(f"read -r prompt; {TURNS[turn]}; echo once >> {folder}/worked; echo done")
    p.assistants.bind("default", command=agent, cwd=repo, access="write", confirm=True)
    commands = {"setup": sh("touch installed"), "done": sh("touch tested; grep -q fixed code")}
    p.tasks.schedule("Fix it", "now", cwd=repo, confirm=True, **commands)
    if step is not None:
        assert in_a_child(partial(tick, folder, step)) in (0, -signal.SIGKILL)
        named = [run.workspace.folder for run in p.runs.list() if run.workspace]
        assert {*map(str, worktrees_in(folder))} <= {*named}
    assert in_a_child(partial(tick, folder)) == 0
    judge(p, folder, repo, turn, before)
    return int((folder / "steps").read_text())


def judge(p, folder, repo, turn, before):
    [run] = p.runs.list()
    found, worked = run.workspace, folder / "worked"
    assert (run.state, p.ledger.verify().findings) == ("closed", ())
    assert [*map(str, worktrees_in(folder))] == ([found.folder] if found.kept else [])
    assert git(repo, "branch", "--format=%(refname:short)").split()[1:] == [
        *filter(None, [found.branch])
    ]
    if worked.exists():
        assert worked.read_text() == "once\n"
        assert (found.commits, found.files_changed) == (1, 1)
        assert git(repo, "show", f"{found.branch}:code") == "fixed"
        assert Path(found.folder, "key").exists() if turn == "secret" else not found.kept
    else:
        assert run.status == "unknown"
    after = bytes_of(repo).items()
    assert {k: v for k, v in after if not (found.kept and ".git/worktrees/" in k)} == before


def main(folder, size):
    load_pactive()
    posix.sync = lambda fd: None  # A kill loses nothing that was written.
    folders = (Path(folder, str(number)) for number in itertools.count())
    cases = [(turn, step) for turn in TURNS for step in range(play(next(folders), turn, None))]
    for turn, step in (chosen := sample(cases, int(size), seed="worktrees")):
        try:
            play(used := next(folders), turn, step)
        except BaseException as fault:
            fault.add_note(f"killed at step {step} of the {turn} turn, in {used}")
            raise
        shutil.rmtree(used)
    print(f"killed at {len(chosen)} of {len(cases)} steps")


if __name__ == "__main__":
    main(*sys.argv[1:])
