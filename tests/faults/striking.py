"""Plays each scene once for each of its writes, syncs and renames, with a hazard at that step.

Arguments: a folder to work in, the number of cases in a sample, and the hazards.
"""

import io
import itertools
import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from faults.extent import sample
from faults.forking import fork, join_threads, load_pactive
from faults.hazards import HAZARDS, Hazard
from faults.scenes import SCENES, Case, judge
from pactive_core import LedgerError
from pactive_core.ledger import posix
from pactive_core.runtime.dispatch import reporting

_CHANGES = {
    *(os.write, os.pwrite, os.ftruncate, os.fsync, os.replace, os.rename),
    *(os.link, os.unlink, os.mkdir, os.utime, os.chmod),
}
_real_sync = posix.sync


def changes_a_file(call):
    if isinstance(getattr(call, "__self__", None), io.IOBase):
        return call.__name__ in ("write", "truncate")
    return call in _CHANGES


def perform(scene, hazard, step):
    """The profiler sees every call into C, so no write is missed for how it is spelled."""
    steps, turn = itertools.count(), threading.Lock()

    def before(call, on_disk):
        with turn:
            if step is None:
                hazard.case.note("step", call)
            elif next(steps) == step and (on_disk or not hazard.needs_a_call_to_the_disk):
                hazard.case.note("struck", call)
                hazard.strike()

    def on_call(frame, event, call):
        if event == "c_call" and changes_a_file(call):
            file = call.__self__
            before(call.__name__, on_disk=not isinstance(file, io.IOBase) or file.seekable())

    posix.sync, reporting.RETRY_SECONDS = _real_sync, 0.05
    hazard.in_the_child()
    threading.setprofile(on_call)
    sys.setprofile(on_call)
    with suppress(LedgerError):  # Anything else that is raised fails the case.
        next(scene, None)
    join_threads()
    sys.setprofile(None)
    before("end", on_disk=False)


def play(folder, make_scene, kind, step):
    """Returns the steps that the scene took if `step` is None, and those that were struck."""
    case = Case(folder)
    hazard, scene = kind(case), make_scene(case)
    hazard.before_the_scene()
    try:
        next(scene)
        code = os.waitstatus_to_exitcode(hazard.wait(fork(lambda: perform(scene, hazard, step))))
        assert code in (0, -signal.SIGKILL), f"the scene ended with {code}"
        hazard.lift()
        judge(case, hazard.may_lose)
        return case.heard("step"), case.heard("struck")
    except BaseException as fault:
        fault.add_note(f"{kind.__name__} at step {step} of {make_scene.__name__}, in {folder}")
        raise
    finally:
        hazard.after_the_scene()


def main(folder, size, *names):
    load_pactive()
    posix.sync = lambda fd: None  # Only the child that is struck needs it.
    folders = (Path(folder, str(number)) for number in itertools.count())
    cases = [
        (scene, step)
        for scene in SCENES
        for step in range(len(play(next(folders), scene, Hazard, None)[0]))
    ]
    for name in names:
        struck = 0
        for scene, step in sample(cases, int(size), seed=name):
            struck += len(play(used := next(folders), scene, HAZARDS[name], step)[1])
            shutil.rmtree(used, ignore_errors=True)
        print(f"{name}: struck at {struck} of {len(cases)} steps in {len(SCENES)} scenes")
        assert struck


if __name__ == "__main__":
    main(*sys.argv[1:])
