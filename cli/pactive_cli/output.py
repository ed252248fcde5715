"""Printing. Answers go to stdout, all else to stderr, and stored text never acts on a terminal."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from unicodedata import category, east_asian_width

import click

from pactive_core.model.text import CONTROLS

_CONTROL = f"[{CONTROLS}]"


def visible(text: str, keep: str = "") -> str:
    """Control characters as their escapes, but for those to `keep`."""
    if text.isprintable():
        return text
    return re.sub(_CONTROL, lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


def as_json(value: object) -> str:
    import msgspec

    text = msgspec.json.encode(value).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return re.sub(_CONTROL, lambda match: f"\\u{ord(match[0]):04x}", text)


def answer_json(*values: object) -> None:
    _write("".join(f"{as_json(value)}\n" for value in values), "utf-8")


def answer(text: str) -> None:
    _write(visible(text, keep="\n\t") + "\n")


def tell(text: str, colour: str | None = None) -> None:
    """A receipt, a warning or an error. That no one listens must not stop a delivery."""
    text = visible(text, keep="\n\t")
    with suppress(OSError):
        click.echo(painted(text, colour), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"warning: {warning}", colour="yellow")


def painted(text: str, colour: str | None) -> str:
    return click.style(text, fg=colour) if colour and not os.environ.get("NO_COLOR") else text


def fields(pairs: Iterable[tuple[str, object]]) -> None:
    """One thing, with a line for each field that it has."""
    shown = [(label, str(value)) for label, value in pairs if value not in (None, "")]
    column = max(len(label) for label, _ in shown) + 2
    for label, value in shown:
        answer(label.ljust(column) + value.replace("\n", "\n" + " " * column))


def table(header: Sequence[str], rows: Sequence[Sequence[str]], empty: str = "") -> None:
    """One line for each row. A terminal also gets a header, and its last column cut to fit."""
    on_terminal = sys.stdout.isatty()
    if not rows:
        if on_terminal and empty:
            tell(empty)
        return
    *columns, last = zip(*([header, *rows] if on_terminal and header else rows), strict=True)
    padded = [_padded(column) for column in columns]
    tails = list(map(visible, last))
    if on_terminal:
        room = (os.get_terminal_size().columns or 80) - sum(width(each[0]) for each in padded)
        tails = [cut(tail, max(room, 24)) for tail in tails] if header else tails
    lines = ["".join(cells).rstrip() for cells in zip(*padded, tails, strict=True)]
    if on_terminal and header and not os.environ.get("NO_COLOR"):
        lines[0] = click.style(lines[0], bold=True)
    _write("\n".join(lines) + "\n")


def width(text: str) -> int:
    """The cells that it takes on a terminal."""
    if text.isascii():
        return len(text)
    return sum(
        0 if category(c) in ("Mn", "Me", "Cf") else 1 + (east_asian_width(c) in "WF") for c in text
    )


def cut(text: str, cells: int) -> str:
    if len(text) <= cells and width(text) <= cells:
        return text
    text = text[: cells - 1]
    while width(text) >= cells:
        text = text[:-1]
    return f"{text}…"


def _padded(column: Sequence[str]) -> list[str]:
    shown = {cell: visible(cell) for cell in set(column)}
    widths = {cell: width(text) for cell, text in shown.items()}
    widest = max(widths.values()) + 2
    padded = {cell: text + " " * (widest - widths[cell]) for cell, text in shown.items()}
    return [padded[cell] for cell in column]


def _write(text: str, encoding: str | None = None) -> None:
    try:
        rest = memoryview(text.encode(encoding or sys.stdout.encoding, "backslashreplace"))
        while rest:
            rest = rest[os.write(sys.stdout.fileno(), rest) :]
    except BrokenPipeError:
        raise SystemExit(0) from None  # The reader has what it wanted, as with `| head -1`.
