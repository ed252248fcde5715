"""Mutation testing of the pure code: prints each small change to it that no test notices.

mutmut supplies most changes. Its own runner starts pytest afresh for each, and picks tests by
function. This one collects once, forks, swaps one function's code in memory, and runs only the
tests that reach the changed line. No file of the project is written.
"""

import argparse
import gc
import importlib
import os
import random
import re
import signal
import sys
import tempfile
from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise, zip_longest
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

import coverage
import libcst as cst
import libcst.matchers as match
import pytest
from _pytest.runner import runtestprotocol
from libcst.metadata import PositionProvider
from mutmut.mutation.mutators import mutation_operators

CORE = Path(__file__).resolve().parents[1] / "pactive_core"
PURE = ("model/**/*.py", "features/*/events.py", "features/*/rules.py", "features/*/rules/*.py")
TESTS = ["model", "runtime", "features"]
IN_PROCESS = (
    "not (daemon or processes or real_commands or every_destination or apprise or hung"
    " or listeners or service or against_ticks or mask_everywhere)"
)
CPU_SECONDS_FOR_A_TEST = 3
RECENT_KILLERS = 4


class Mutant(NamedTuple):
    path: Path
    lines: range
    source: str
    name: str


def _without_a_keyword(call):
    for argument in call.args:
        if argument.keyword:
            yield call.with_changes(args=[each for each in call.args if each is not argument])


def _without_the_call(statement):
    if isinstance(statement.value, cst.Call):
        yield cst.Pass()


# Most of mutmut's changes drop an argument or make it None, which mypy would already refuse.
_LEFT_OUT = ("argument.removal", "string.lower", "string.upper")
OPERATORS = [
    *((kind, operator) for kind, name, operator in mutation_operators if name not in _LEFT_OUT),
    (cst.Call, _without_a_keyword),
    (cst.Expr, _without_the_call),
]


def mutants_of(path):
    source = path.read_text()
    rows = source.splitlines(keepends=True)
    wrapper = cst.MetadataWrapper(cst.parse_module(source))
    module, places = wrapper.module, wrapper.resolve(PositionProvider)

    def offset(position):
        return sum(map(len, rows[: position.line - 1])) + position.column

    bodies = [function.body for function in match.findall(module, match.FunctionDef())]
    for node in dict.fromkeys(node for body in bodies for node in _without_wording(body)):
        place = places[node]
        before, after = source[: offset(place.start)], source[offset(place.end) :]
        old = source[len(before) : len(source) - len(after)]
        for kind, operator in OPERATORS:
            if not isinstance(node, kind):
                continue
            for changed in operator(node):
                if isinstance(node, cst.BaseStatement):
                    text = module.deep_replace(node, changed).code
                    new = f"{len(changed.cases)} cases, without line {_lost(node, changed, places)}"
                else:
                    # A node's position leaves out the parentheses around it.
                    bare = {"lpar": (), "rpar": ()} if hasattr(changed, "lpar") else {}
                    new = module.code_for_node(changed.with_changes(**bare))
                    new = new.strip() if isinstance(node, cst.BaseCompOp) else new
                    text = before + new + after
                where = f"{path.relative_to(CORE)}:{place.start.line}:{place.start.column}"
                lines = range(place.start.line, place.end.line + 1)
                yield Mutant(path, lines, text, f"{where} {_difference(old, new)}")


def _difference(old, new):
    """Both, from a little before where they part."""
    old, new = (" ".join(text.split()) for text in (old, new))
    parting = next((n for n, (a, b) in enumerate(zip_longest(old, new)) if a != b), 0)
    start = max(0, parting - 25)
    return f"{old[start:][:60]}  =>  {new[start:][:60]}"


def _lost(statement, changed, places):
    return next(places[case].start.line for case in statement.cases if case not in changed.cases)


def _without_wording(node):
    """The node and all below it, but for errors' messages, sentences, blanks and annotations."""
    is_wording = isinstance(node, cst.SimpleString) and (" " in node.value or node.value == '""')
    if is_wording or isinstance(node, cst.Raise | cst.FormattedString | cst.Annotation):
        return
    yield node
    for child in node.children:
        yield from _without_wording(child)


def swap_in(module_code, functions):
    """Functions are changed in place, since tables and other modules hold them by reference."""

    def codes_in(code):
        for each in code.co_consts:
            if isinstance(each, type(code)):
                yield each
                yield from codes_in(each)

    codes = defaultdict(list)
    for code in codes_in(module_code):
        codes[code.co_qualname].append(code)
    for function in functions:
        old = function.__code__
        new = min(codes[old.co_qualname], key=lambda c: abs(c.co_firstlineno - old.co_firstlineno))
        if new.co_freevars == old.co_freevars:
            function.__code__ = new


def in_a_fork(work):
    """What `work` returns, as text. None if it crashed or ran out of time."""
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        try:
            os.write(writer, str(work()).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        result = pipe.read()
    os.waitpid(pid, 0)
    return result or None


def first_to_fail(tests, before_each=lambda test: None):
    for test, following in pairwise([*tests, None]):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_FOR_A_TEST)
        signal.alarm(60)
        before_each(test)
        if any(report.failed for report in runtestprotocol(test, False, following)):
            return test.nodeid
    return "none"


class Trial:
    """A pytest plugin that takes over once the tests are collected."""

    def __init__(self, options, scratch):
        self.options, self.scratch = options, scratch

    def pytest_runtestloop(self, session):
        for path in CORE.rglob("[a-z]*.py"):
            importlib.import_module(".".join(path.relative_to(CORE.parent).parts)[:-3])
        self.tests = {test.nodeid: test for test in session.items if "cli" not in test.fixturenames}
        self.functions = defaultdict(list)
        gc.unfreeze()  # What is frozen is not listed.
        for each in gc.get_objects():
            if isinstance(each, FunctionType):
                self.functions[each.__code__.co_filename].append(each)
        gc.freeze()
        self.reach = self.measure_reach()
        for name in self.options.files or sorted(p for each in PURE for p in CORE.glob(each)):
            self.try_file(CORE / name)
        return True

    def measure_reach(self):
        """Also drops the tests that are so slow that they could pass for an endless loop."""
        data_file, too_slow = self.scratch / "coverage", self.scratch / "too slow"
        too_slow.touch()

        def begin(meter, test):
            def note(*_):
                too_slow.write_text(f"{too_slow.read_text()}{test.nodeid}\n")

            signal.signal(signal.SIGPROF, note)
            signal.alarm(0)
            meter.switch_context(test.nodeid)

        def measure():
            meter = coverage.Coverage(data_file, include=f"{CORE}/*")
            with meter.collect():
                tests = list(self.tests.values())
                failed = first_to_fail(tests, partial(begin, meter))
            meter.save()
            return failed

        if (failed := in_a_fork(measure)) != "none":
            sys.exit(f"The tests must pass before any change, but {failed or 'one'} did not.")
        for id in too_slow.read_text().splitlines():
            del self.tests[id]
        data = coverage.CoverageData(data_file)
        data.read()
        return data

    def try_file(self, path):
        mutants = list(mutants_of(path))
        if self.options.again:
            earlier = set(self.options.again.read_text().splitlines())
            mutants = [mutant for mutant in mutants if mutant.name in earlier]
        if self.options.sample and self.options.sample < len(mutants):
            chosen = set(random.Random(0).sample(mutants, self.options.sample))
            mutants = [mutant for mutant in mutants if mutant in chosen]
        reach = self.reach.contexts_by_lineno(str(path))
        # A test that reaches lines which few others do is likely to be about this file.
        bearing = Counter()
        for ids in reach.values():
            bearing.update(dict.fromkeys(ids, 1 / len(ids)))
        killers, survivors = [], 0
        for mutant in mutants:
            if killer := self.killer_of(mutant, reach, bearing, killers):
                killers.append(killer)
            else:
                survivors += 1
                print(mutant.name, file=self.options.out, flush=True)
        total = f"# {path.relative_to(CORE)}: {survivors} of {len(mutants)} survived"
        print(total, file=self.options.out, flush=True)

    def killer_of(self, mutant, reach, bearing, killers):
        """The last tests to notice a change go first, and then those named like its lines."""
        ids = sorted({id for line in mutant.lines for id in reach.get(line, ())} & {*self.tests})
        recency = {id: place for place, id in enumerate(killers[-RECENT_KILLERS:], 1)}
        rows = mutant.path.read_text().splitlines()[mutant.lines.start - 1 : mutant.lines.stop - 1]
        likeness = Counter()
        for stem in set(re.findall(r"(?<![a-z])[a-z]{3,4}", " ".join(rows).lower())):
            named = [id for id in ids if f"_{stem}" in id]
            likeness.update({id: 1 / len(named) for id in named})
        ids.sort(key=lambda id: (-recency.get(id, 0), -likeness[id], -bearing[id]))
        code = compile(mutant.source, mutant.path, "exec")

        def trial():
            swap_in(code, self.functions[str(mutant.path)])
            return first_to_fail([self.tests[id] for id in ids[: self.options.most]])

        failed = in_a_fork(trial) or "a crash"
        return None if failed == "none" else failed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", help="such as model/round.py; else all pure code")
    parser.add_argument("--tests", nargs="+", default=TESTS, help="folders or files under tests/")
    parser.add_argument("--most", type=int, help="try each change against at most so many tests")
    parser.add_argument("--sample", type=int, help="try only so many changes to each file")
    parser.add_argument("--again", type=Path, help="try only the survivors in this earlier output")
    options = parser.parse_args()
    options.out = os.fdopen(os.dup(1), "w")  # pytest takes the standard one.
    tests = [str(CORE.parent / "tests" / name) for name in options.tests]
    with tempfile.TemporaryDirectory() as scratch:
        quietly = ["-qq", "--tb=no", "--assert=plain", "-p", "no:cacheprovider"]
        arguments = [*tests, "-k", IN_PROCESS, f"--basetemp={scratch}/tests", *quietly]
        return pytest.main(arguments, [Trial(options, Path(scratch))])


if __name__ == "__main__":
    sys.exit(main())
