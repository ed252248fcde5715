"""Every feature, in each way that it is called, on state roots that are large in different ways."""

import json
from functools import partial

import roots
import table
from environments import HERE, bin_of, side
from timing import Job

_made = partial(roots.with_tasks, target=None)
ROOTS = {
    "10 tasks": partial(_made, tasks=10),
    "10,000": partial(_made, tasks=10_000),
    "100,000": partial(_made, tasks=100_000),
    "History": partial(_made, tasks=10_000, aged=True),
    "Waiting": partial(_made, tasks=10_000, when="now"),
    "Flood": lambda root: _flooded(_made(root, tasks=10)),
    "Long": partial(_made, tasks=200, characters=256 * 1024),
    "Year": lambda root: roots.copy(roots.year()[0], root),
}


def _flooded(root):
    Job(side("pactive", "flood", root, 10_000)).run()
    return root


def measure(scratch, rounds):
    columns = []
    for number, make in enumerate(ROOTS.values()):
        command = [bin_of("pactive") / "python", "-m", "ways", make(scratch / str(number))]
        columns.append(json.loads(Job(command, {"PYTHONPATH": str(HERE)}).run()))
    for way, works in columns[0].items():
        table.header(f"{way}, ms", *ROOTS)
        for work in works:
            table.row(work, *(table.figure(column[way][work]) for column in columns))
