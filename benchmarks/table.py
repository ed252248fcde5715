"""Markdown tables, printed row by row as they are measured."""


def header(*titles):
    titles = titles or ("Work", "pactive", "Peer", "Ratio", "Target")
    print(f"\n| {' | '.join(titles)} |\n|---|{'---:|' * (len(titles) - 1)}")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def figure(value, unit=""):
    digits = (value < 10) + (value < 0.1) if isinstance(value, float) else 0
    return f"{value:,.{digits}f} {unit}".replace(" /", "/").strip()


def at_least(work, ours, theirs, unit, target):
    """The ratio is how many times better pactive is."""
    ratio = ours / theirs if unit == "/s" else theirs / ours
    _compared(work, ours, theirs, unit, ratio, _verdict(f"at least {target}x", ratio >= target))


def at_most(work, ours, base, unit, target):
    """The ratio is pactive's cost as a multiple of the other."""
    ratio = ours / base
    _compared(work, ours, base, unit, ratio, _verdict(f"at most {target}x", ratio <= target))


def within(work, ours, unit, most):
    """For work that has no peer, and a target of its own."""
    row(work, figure(ours, unit), "", "", _verdict(f"at most {figure(most, unit)}", ours <= most))


def note(work, ours, unit):
    row(work, figure(ours, unit), "", "", "")


def reaches(work, ours, unit, least):
    verdict = _verdict(f"at least {figure(least, unit)}", ours >= least)
    row(work, figure(ours, unit), "", "", verdict)


def _compared(work, ours, theirs, unit, ratio, verdict):
    row(work, figure(ours, unit), figure(theirs, unit), f"{ratio:.2f}x", verdict)


def _verdict(target, met):
    return target if met else f"{target}, **missed**"
