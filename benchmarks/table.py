"""The table of ratios, printed row by row as they are measured."""

_LINE = "| {:<56} | {:>12} | {:>12} | {:>6} | {:<14} |"


def header():
    print(_LINE.format("work", "pactive", "peer", "ratio", "target"))
    print(_LINE.format(*("-" * width for width in (56, 12, 12, 6, 14))), flush=True)


def at_least(work, ours, theirs, unit, target):
    """`ratio` is how many times better pactive is."""
    ratio = ours / theirs if unit == "/s" else theirs / ours
    _row(work, ours, theirs, unit, ratio, f">= {target}x", ratio >= target)


def at_most(work, ours, base, unit, target):
    """`ratio` is pactive's cost as a multiple of the other."""
    _row(work, ours, base, unit, ours / base, f"<= {target}x", ours / base <= target)


def within(work, ours, unit, most):
    """For work that has no peer, and a target of its own."""
    verdict = f"<= {most} {unit}" + ("" if ours <= most else " MISS")
    print(_LINE.format(work, f"{ours:,.1f} {unit}", "", "", verdict), flush=True)


def _row(work, ours, theirs, unit, ratio, target, met):
    figures = (f"{value:,.0f} {unit}".replace(" /", "/") for value in (ours, theirs))
    verdict = target if met else f"{target} MISS"
    print(_LINE.format(work, *figures, f"{ratio:.2f}x", verdict), flush=True)
