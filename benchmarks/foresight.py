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
    hourly = _hourly(scratch / "hourly")
    jobs = [roots.pactive(hourly, "forecast", "--for", "30d"), roots.pactive(hourly, "tasks")]
    month, listing = side_by_side(jobs, rounds)
    table.at_most("forecast, 100 hourly tasks (peer: pactive tasks)", month.ms, listing.ms, "ms", 8)


def _hourly(root):
    """Ten tasks an assistant, under the default limits, which let 17,000 of their runs through."""
    task = 'assistants.a{}.tasks.t{} = {{prompt = "Look.", when = "every 1h"}}'
    return _declared(root, [task.format(n // 10, n) for n in range(100)])


def _applied(root, tasks):
    """Ten tasks an assistant, on four kinds of day, in four zones. One in ten is outbound."""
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
    return _declared(root, lines)


def _declared(root, lines):
    root.mkdir()
    (root / "pactive.toml").write_text("\n".join(lines))
    roots.pactive(root, "apply", root / "pactive.toml", "--confirm").run()
    return root
