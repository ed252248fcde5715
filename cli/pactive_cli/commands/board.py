"""The `board` command."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby

import click

from pactive_cli import formatting, output
from pactive_cli.formatting import dates
from pactive_cli.library import library
from pactive_cli.output import Piece
from pactive_cli.widths import cut, padded, width, wrapped
from pactive_core.admin.board.api import Board
from pactive_core.admin.board.needs import BoardItem
from pactive_core.admin.board.rows import BoardRow, Mark
from pactive_core.model.text.limits import visible

# Each mark's sign, its sign where only ASCII can be printed, its colour and its meaning.
_MARKS: dict[Mark, tuple[str, str, str, str]] = {
    "ok": ("✓", "+", "green", "ok"),
    "quiet": ("○", "o", "green", "quiet"),
    "mixed": ("!", "!", "yellow", "some failed"),
    "failed": ("✗", "x", "red", "failed"),
    "skipped": ("~", "~", "yellow", "skipped"),
    "none": ("·", ".", "dim", "no run"),
}
_RESULT_COLOURS = {"ok": "green", "ended": "green", "noop": None, "failed": "red", "unknown": "red"}
_KINDS = {
    "running": ("running", "cyan"),
    "request": ("asks", "yellow"),
    "problem": ("problem", "red"),
    "failure": ("failed", "red"),
    "hold": ("held", "yellow"),
    "proposal": ("proposed", "yellow"),
    "branch": ("review", "cyan"),
}
_INDENT = len("  proposed  ")
_MOST_OF_A_KIND = 10
_FEWEST_DAYS, _MOST_SPACED_DAYS = 8, 15
_NARROWEST_NAME, _WIDEST_NAME = 20, 44
_WIDEST_NEXT = len("paused until Mon 09:00")


@click.command()
@click.option("--since", default="7d", metavar="WHEN", help="A duration or a time (default: 7d).")
def board(since: str) -> None:
    """Show what runs, what needs you, and how each task has fared.

    Each task has a mark for each day, from the day of --since up to today.
    """
    found = library().board(since)
    if output.printed_json(found):
        return
    with_owner = len({row.assistant for row in found.rows}) > 1
    lines: list[Sequence[Piece]] = []
    for title, items in ("Running", found.running), ("Needs you", found.needs):
        if items:
            lines += [(title, "bold")], *_items(items, with_owner), []
    if not found.rows:
        lines.append([(formatting.NO_TASKS, None)])
    else:
        lines += [] if found.needs else [[("Nothing needs you.", "bold")], []]
        lines += _table(found, with_owner)
    output.answer_styled(lines)


def _items(items: Sequence[BoardItem], with_owner: bool) -> Iterator[Sequence[Piece]]:
    room = (output.terminal_width() or 10_000) - _INDENT
    for kind, group in groupby(items, lambda item: item.kind):
        (word, colour), own = _KINDS[kind], [*group]
        for item in own[:_MOST_OF_A_KIND]:
            for number, line in enumerate(wrapped(_in_words(item, with_owner), room)):
                yield [(f"  {'' if number else word}".ljust(_INDENT), colour), (line, None)]
            yield [(" " * _INDENT, None), (item.next_action, "bold")]
        if more := len(own[_MOST_OF_A_KIND:]):
            yield [(f"{' ' * _INDENT}and {more} more, which --json lists", "dim")]


def _in_words(item: BoardItem, with_owner: bool) -> str:
    detail = " ".join(item.detail.split())
    if item.assistant is None:
        return visible(detail)
    task = item.task_name or item.task_id
    who = f"{item.assistant}/{task}" if task and with_owner else task or item.assistant
    if item.kind == "running":
        return visible(f"{who}, {detail} since {dates().short(item.at)}")
    when = f" ({dates().short(item.at)})" if item.at else ""
    return visible(f"{who}{when}: {formatting.preview(detail)}")


def _table(found: Board, with_owner: bool) -> Iterator[Sequence[Piece]]:
    ended = [row for row in found.rows if row.task and row.task.state == "ended"]
    hidden = {id(row) for row in ended[_MOST_OF_A_KIND:]}
    rows = [row for row in found.rows if id(row) not in hidden]
    names = ["TASK", *(visible(_name(row, with_owner)) for row in rows)]
    cells = [("LAST", "NEXT", "COST"), *map(_cells, rows)]
    last_width, next_width, cost_width = (
        max(map(width, each)) for each in zip(*cells, strict=True)
    )
    gap = " " if len(found.days) <= _MOST_SPACED_DAYS else ""
    # The names give way first, and then the oldest days.
    room = (output.terminal_width() or 10_000) - last_width - next_width - cost_width - 8 + len(gap)
    widest = min(max(map(width, names)), _WIDEST_NAME if output.terminal_width() else room)
    narrowest, per_day = min(widest, _NARROWEST_NAME), 1 + len(gap)
    count = min(len(found.days), max(_FEWEST_DAYS, (room - narrowest) // per_day))
    name_width = min(widest, max(len("TASK…"), room - count * per_day))
    signs = _signs()

    def line(
        number: int, days: Sequence[Piece], style: str | None, result: str | None
    ) -> list[Piece]:
        last, coming, cost = cells[number]
        return [
            (padded(cut(names[number], name_width), name_width + 2), style),
            *((text + gap, colour) for text, colour in days),
            (" " * (2 - len(gap)), None),
            (last.ljust(last_width + 2), result),
            (padded(coming, next_width + 2) + cost.rjust(cost_width), style),
        ]

    yield line(
        0, [(_initial(day, bool(gap)), "bold") for day in found.days[-count:]], "bold", "bold"
    )
    for number, row in enumerate(rows, 1):
        style = "dim" if row.task and row.task.state == "ended" else None
        result = _RESULT_COLOURS.get(row.last_status or "noop", "yellow")
        yield line(number, [signs[mark] for mark in row.marks[-count:]], style, result)
    if hidden:
        yield [(f"and {len(hidden)} more that have ended, which --json lists", "dim")]
    yield []
    yield [
        p for mark in _MARKS for p in (signs[mark], (f" {_MARKS[mark][3]}", "dim"), ("  ", None))
    ]
    yield [(_summary(found, count), "dim")]


def _signs() -> dict[Mark, Piece]:
    is_plain = not output.can_print("".join(each[0] for each in _MARKS.values()))
    return {
        mark: (plain if is_plain else sign, colour)
        for mark, (sign, plain, colour, _) in _MARKS.items()
    }


def _initial(day: date, every_day: bool) -> str:
    """Return the weekday's first letter. Where the days are many, only Mondays have theirs."""
    return "MTWTFSS"[day.weekday()] if every_day or day.weekday() == 0 else " "


def _name(row: BoardRow, with_owner: bool) -> str:
    if (task := row.task) is None:
        return f"{row.assistant} (no task)"
    if task.name is None:
        return f"{task.id} {formatting.preview(formatting.task_text(task))}"
    return f"{row.assistant}/{task.name}" if with_owner else task.name


def _cells(row: BoardRow) -> tuple[str, str, str]:
    last = f"{row.last_status} {dates().short(row.last_closed_at)}" if row.last_status else "-"
    coming = "-"
    if task := row.task:
        coming = task.reason or task.state
        if task.next_due_at and task.state in ("scheduled", "in-flight"):
            coming = dates().short(task.next_due_at)
        elif task.state in ("scheduled", "paused"):
            coming = cut(visible(formatting.task_timing(task, in_list=True)), _WIDEST_NEXT)
    return last, coming, formatting.dollars(row.cost, row.cost_estimated)


def _summary(found: Board, days_shown: int) -> str:
    def day(of: date) -> str:
        return f"{of:%b} {of.day}"

    costs = [row.cost for row in found.rows if row.cost is not None]
    total = formatting.dollars(sum(costs), any(row.cost_estimated for row in found.rows))
    spent = f", {total} in all" if costs else ""
    cut_off = f" Marks from {day(found.days[-days_shown])}." * (days_shown < len(found.days))
    return (
        f"{day(found.days[0])} to {day(found.days[-1])} ({library().timezone()}){spent}.{cut_off}"
    )
