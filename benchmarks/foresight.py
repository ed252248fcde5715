"""`plan` and `forecast`, against `pactive tasks` on the same tasks, and on ten times as many."""

import roots
import table
from timing import side_by_side

DAYS = ("*", "1-5", "1,4", "6")
ZONES = ("UTC", "Europe/Berlin", "Asia/Shanghai", "America/New_York")


def measure(scratch, rounds):
    table.header()
    rounds = max(3, rounds // 3)
    for work, tasks, args in (("plan", 1000, ()), ("forecast", 100, ("--for", "30d"))):
        small, large = (_applied(scratch / f"{work}{n}", n) for n in (tasks, 10 * tasks))
        jobs = [
            roots.pactive(root, work, *(args or [root / "pactive.toml"])) for root in (small, large)
        ]
        one, ten, listing = side_by_side([*jobs, roots.pactive(small, "tasks")], rounds)
        table.at_most(f"{work}, {tasks:,} tasks (peer: pactive tasks)", one.ms, listing.ms, "ms", 5)
        table.at_most("… ten times as many (peer: the row above)", ten.ms, one.ms, "ms", 12)


def _applied(root, tasks):
    """Ten tasks an assistant, on four kinds of day, in four zones. One in ten is outbound."""
    root.mkdir()
    lines = ['[globalGuard]\nhourlyLimit = "none"']
    for n in range(tasks):
        outbound = n % 10 == 0
        minute = 240 + n // 10 if outbound else n * 37 % 1440  # Outbound ones must not collide.
        lines += [
            f"[assistants.a{n // 10}.tasks.t{n}]",
            f'prompt = "{"Look at the deploy. " * 10}"',
            f'when = "{minute % 60} {minute // 60} * * {DAYS[n % 4]}"',
            f'tz = "{ZONES[1 if outbound else n // 4 % 4]}"',
            'outbound = true\ndone = "true"' if outbound else "",
        ]
    (root / "pactive.toml").write_text("\n".join(lines))
    roots.pactive(root, "apply", root / "pactive.toml", "--confirm").run()
    return root
