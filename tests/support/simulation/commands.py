"""The stored commands of a world, and what they saw."""

import re
from collections import defaultdict
from itertools import cycle
from pathlib import Path

from pactive_core.model.runs.finished import Finished
from support.turns import lines

WATCH, REPLY = "cat", "tee"

_of_root = {}


def run_stored(store, command, stdin, env, timeout, on_start=None):
    """Stands in for every stored command of a world but its scripts, which really run."""
    return _of_root[Path(env["PACTIVE_STATE_DIR"]).resolve()].run(Path(command.argv[0]).name, env)


class Commands:
    def __init__(self, root):
        _of_root[root.resolve()] = self
        self._ran = root.with_name("scripts")
        self.script = ["sh", "-c", f'echo "$PACTIVE_RUN_ID" | tee -a {self._ran}']
        self.exit_codes = cycle([1, 0, 0])
        self.items = 1
        """How many lines the watched command prints."""
        self.shown = defaultdict(set)
        """By run: the lines that its prompt gave as new."""
        self._printed = {}
        self._posted = []

    @property
    def scripts_run(self):
        return lines(self._ran)

    def run(self, program, env):
        if program == WATCH:
            self._printed[env["PACTIVE_RUN_ID"]] = items = [f"item-{n}" for n in range(self.items)]
            return Finished(0, "\n".join(items))
        code = next(self.exit_codes)
        if program == REPLY and not code:  # One that timed out may have posted.
            self._posted.append((env["PACTIVE_EVENT_ID"], env["PACTIVE_RUN_ID"]))
        return Finished(code, "found", "", "timeout" if code is None else None)

    def note_prompt(self, delivery):
        self.shown[delivery.id].update(re.findall(r"\+(item-\d+)", delivery.prompt))

    def check(self, auditor):
        """A watch may end well only once each line has been in a turn that ended well."""
        assert len(self._posted) == len(set(self._posted)), "a reply was posted twice"
        known = defaultdict(set)
        for run_id, printed in self._printed.items():
            if auditor.outcomes.get(run_id) in ("ok", "noop"):
                seen = known[auditor.task_of[run_id]]
                seen |= self.shown[run_id]
                is_checked_off = not self.shown[run_id] and run_id not in auditor.unchanged
                assert is_checked_off or seen >= set(printed), "a change was lost"
