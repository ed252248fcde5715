"""Stand-ins for checks, done tests and notify commands, which start no process."""

from collections import defaultdict

from pactive_core.model.runs.finished import Finished as Result

TIMES_OUT = Result(None, "", "", "timeout")


class Commands:
    """Takes the place of `command_job.run_stored`. A command is known by its last word."""

    def __init__(self):
        self.ran = []
        self.taken = defaultdict(list)
        """By command: the stdin of each call that exited 0."""
        self._results = {}

    def give(self, name, *results):
        """Exit codes, results, or functions that return one. The last is repeated."""
        self._results[name] = list(results)

    def __call__(self, store, command, stdin, env, timeout, on_start=None):
        name = command.argv[-1]
        self.ran.append(name)
        coming = self._results.get(name, [0])
        result = coming.pop(0) if coming[1:] else coming[0]
        result = result() if callable(result) else result
        result = Result(result, "", "") if isinstance(result, int) else result
        if result.exit_code == 0:
            self.taken[name].append(stdin)
        return result
