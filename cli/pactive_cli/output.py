"""Printing. Answers go to stdout, all else to stderr, and stored text never acts on a terminal."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import NoReturn, TypeVar

from pactive_cli import progress
from pactive_cli.widths import cut, width, wrapped
from pactive_core.errors import ConfirmationRequired, LedgerError, PactiveError, PersonRequired
from pactive_core.ledger.root import Root
from pactive_core.model.text.limits import CONTROLS, command_line, shell_word, visible

T = TypeVar("T")
Piece = tuple[str, str | None]
"""A text and its style."""

_CONTROL = f"[{CONTROLS}]"
_ROWS_AT_ONCE = 128
"""A table is written in parts, since getting new memory takes longer than filling it."""
_GAP = 2
_NARROWEST = 4
_NARROWEST_LAST = 12
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}

_USE_THE_FOLDER = (
    *("schedule", "edit", "plan", "apply", "forecast", "assistant bind", "source add"),
    *("source edit", "notify set", "fleet up", "ledger copy"),
)
"""The commands that read a file in the working folder, or store that folder."""

_wants_json = False


def as_json(value: object) -> str:
    """Encode a value as JSON, with control characters escaped."""
    import msgspec

    text = msgspec.json.encode(value).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return re.sub(_CONTROL, lambda match: f"\\u{ord(match[0]):04x}", text)


def answer_json(*values: object) -> None:
    _write("".join(f"{as_json(value)}\n" for value in values), "utf-8")


def answer_file(text: str) -> None:
    """Print TOML. A control character can only stand inside a string, where it is escaped."""
    escaped = re.sub(_CONTROL, lambda m: m[0] if m[0] in "\n\t" else f"\\u{ord(m[0]):04x}", text)
    _write(escaped, "utf-8")


def answer(text: str) -> None:
    _write(visible(text, keep="\n\t") + "\n")


def answer_styled(lines: Iterable[Sequence[Piece]]) -> None:
    """Print lines that are made of pieces. Only a terminal gets their styles."""
    is_terminal = sys.stdout.isatty()

    def shown(text: str, style: str | None) -> str:
        return _styled(visible(text), style) if style and is_terminal else visible(text)

    _write("".join("".join(shown(*piece) for piece in line).rstrip() + "\n" for line in lines))


def can_print(text: str) -> bool:
    """Return whether stdout's encoding has all of these characters."""
    return text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding) == text


def tell(text: str, colour: str | None = None) -> None:
    """Print a receipt, a warning or an error on stderr. A closed stderr stops no delivery."""
    text = visible(text, keep="\n\t")
    if sys.stderr:
        with progress.aside(2), suppress(OSError):
            sys.stderr.write(f"{_styled(text, colour) if colour and os.isatty(2) else text}\n")
            sys.stderr.flush()


def use_json() -> None:
    global _wants_json
    _wants_json = True


def wants_json() -> bool:
    """Return whether the command was given `--json`."""
    return _wants_json


def printed_json(value: object) -> bool:
    """Print the value as JSON if `--json` was given, and return whether it was."""
    if wants_json():
        answer_json(value)
    return wants_json()


def receipt(value: object, text: str) -> None:
    """Report a change on stderr, or as JSON on stdout. Warnings go to stderr either way."""
    if not printed_json(value):
        tell(text)
    warn(getattr(value, "warnings", ()))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"warning: {warning}", colour="yellow")


def _styled(text: str, style: str) -> str:
    return text if os.environ.get("NO_COLOR") else f"\x1b[{_STYLES[style]}m{text}\x1b[0m"


class Prose:
    """Paragraphs that are wrapped to fit a terminal, each after a label, which may be empty.

    All other text is left as it is, since people copy commands, prompts and answers.
    """

    def __init__(self, *paragraphs: tuple[str, str]) -> None:
        self._paragraphs = paragraphs

    def fitted(self, indent: int) -> str:
        cells, lines = terminal_width(), []
        for label, text in self._paragraphs:
            own = visible(text, keep="\n").split("\n")
            if cells:
                room = max(cells - indent - len(label), _NARROWEST_LAST)
                own = [line for each in own for line in wrapped(each, room)]
            lines.append(label + ("\n" + " " * len(label)).join(own))
        return "\n".join(lines)


def prose(text: str | None) -> Prose | None:
    return Prose(("", text)) if text else None


def fields(*pairs: tuple[str, object]) -> None:
    """Print one labelled line for each field that has a value."""
    shown = [(label, value) for label, value in pairs if value not in (None, "")]
    column = max(len(label) for label, _ in shown) + 2
    for label, value in shown:
        text = value.fitted(column) if isinstance(value, Prose) else str(value)
        answer(label.ljust(column) + text.replace("\n", "\n" + " " * column))


def terminal_width() -> int | None:
    """Return the terminal's columns, or None if stdout is no terminal."""
    return (os.get_terminal_size().columns or 80) if sys.stdout.isatty() else None


def listing(
    items: Sequence[T], empty: str = "", spare: str = "", **columns: Callable[[T], str]
) -> None:
    """Print the items as JSON, or as a table whose columns are given as `TITLE=cell_of_item`."""
    if not printed_json(items):
        header = [title.replace("_", " ") for title in columns]
        table([list(map(cell, items)) for cell in columns.values()], header, empty, spare)


def table(
    columns: Sequence[Sequence[str]], header: Sequence[str] = (), empty: str = "", spare: str = ""
) -> None:
    """Print columns side by side. On a terminal, a table with a header gets it and is made to fit.

    `spare` has the titles of the columns to leave out, in order, if the terminal is narrow.
    """
    cells = terminal_width()
    if not any(columns):
        if cells and empty:
            tell(empty)
        return
    if cells and header:
        titled = [[title, *map(visible, each)] for title, each in zip(header, columns, strict=True)]
        columns = _fitted(titled, cells, spare)
    padded = [*map(_padded, columns[:-1])]
    for start in range(0, len(columns[-1]), _ROWS_AT_ONCE):
        *firsts, last = (each[start : start + _ROWS_AT_ONCE] for each in (*padded, columns[-1]))
        rows = zip(
            *firsts, last if _unusual(last).isprintable() else map(visible, last), strict=True
        )
        lines = [*map(str.rstrip, map("".join, rows)), ""]
        if cells and header and not start:
            lines[0] = _styled(lines[0], "bold")
        _write("\n".join(lines))


def _fitted(columns: list[list[str]], cells: int, spare: str) -> list[Sequence[str]]:
    """Cut columns to fit. The first stays whole, since people copy it into the next command."""
    widths = {column[0]: max(map(width, set(column))) for column in columns}
    first, *_, last = widths

    def excess() -> int:
        return sum(widths.values()) + _GAP * (len(widths) - 1) - cells

    longest_last, widths[last] = widths[last], min(widths[last], _NARROWEST_LAST)
    for title in spare.split():
        if excess() > 0:
            widths.pop(title, None)
    for _ in range(excess()):
        widest = max((title for title in widths if title != first), key=widths.__getitem__)
        widths[widest] = max(widths[widest] - 1, _NARROWEST)
    if last in widths:
        widths[last] = min(longest_last, widths[last] - min(excess(), 0))
    return [[cut(cell, widths[each[0]]) for cell in each] for each in columns if each[0] in widths]


def _unusual(column: Sequence[str]) -> str:
    """Return what a column has besides printable ASCII. Bytes are far faster to sift than text."""
    rest = "".join(column).encode(errors="surrogatepass").translate(None, bytes(range(32, 127)))
    return rest.decode(errors="surrogatepass")


def _padded(column: Sequence[str]) -> list[str]:
    if not _unusual(column):
        widest = max(map(len, column)) + _GAP
        return [*map(str.ljust, column, repeat(widest))]
    shown = {cell: visible(cell) for cell in set(column)}
    widths = {cell: width(text) for cell, text in shown.items()}
    widest = max(widths.values()) + _GAP
    padded = {cell: text + " " * (widest - widths[cell]) for cell, text in shown.items()}
    return [padded[cell] for cell in column]


def _write(text: str, encoding: str | None = None) -> None:
    try:
        rest = memoryview(text.encode(encoding or sys.stdout.encoding, "backslashreplace"))
        with progress.aside(1):
            while rest:
                rest = rest[os.write(sys.stdout.fileno(), rest) :]
    except BrokenPipeError:
        raise SystemExit(0) from None  # The reader has what it wanted, as with `| head -1`.
    except OSError as error:
        raise PactiveError(f"cannot write to stdout: {error.strerror}") from None


@contextmanager
def reporting_errors(args: list[str]) -> Iterator[None]:
    """Run a command. If it fails, print the error and exit with that error's code."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        yield
    except PactiveError as error:
        exit_with(error, args)
    except OSError as error:
        # Python gives no file's name when it is the working folder that has gone.
        gone = isinstance(error, FileNotFoundError) and not error.filename
        exit_with(PactiveError("the working folder no longer exists" if gone else str(error)), args)


def exit_with(error: PactiveError, args: list[str]) -> NoReturn:
    cause, next_step, command = error.cause, error.next_step, None
    if args[:2] == ["ledger", "copy"]:
        cause, args = _without_passwords(cause, args)
    if isinstance(error, ConfirmationRequired):
        command = _command_for_a_person(error, args)
        where = "A person can run this in another terminal"
        next_step = f"{where if isinstance(error, PersonRequired) else 'To go ahead'}:\n  {command}"
    if "--json" in args:
        fields = {"code": error.code, "message": cause, "nextAction": command or next_step}
        answers = error.unrecorded if isinstance(error, LedgerError) else {}
        tell(as_json({"error": {**fields, "unrecorded": answers} if answers else fields}))
    else:
        code = f"{error.code}: " if command else ""
        tell(f"error: {code}{cause}", colour="red")
        if next_step:
            tell(next_step)
        for line in error.describe_unrecorded() if isinstance(error, LedgerError) else ():
            tell(line)
    sys.exit(error.exit_code)


def _without_passwords(cause: str, args: list[str]) -> tuple[str, list[str]]:
    """Put `URL` in the place of each argument that has a database's password."""
    from pactive_core.runtime.process.child_environment import has_password

    shown = list(args)
    for number, argument in enumerate(args):
        if has_password(url := argument.removeprefix("--to=")):
            cause, shown[number] = cause.replace(url, "URL"), argument.replace(url, "URL")
    return cause, shown


def _command_for_a_person(error: ConfirmationRequired, args: list[str]) -> str:
    words = list(args)
    if error.plan_id and not any(word.startswith("--plan-id") for word in words):
        words += ["--plan-id", error.plan_id]
    if error.needs_confirm and "--confirm" not in words:
        words.insert(words.index("--") if "--" in words else len(words), "--confirm")
    if not isinstance(error, PersonRequired):
        return command_line(*words)
    # The person's terminal has neither an agent's environment nor its folder.
    before = []
    if " ".join(args).startswith(_USE_THE_FOLDER):
        before.append(f"cd {shell_word(os.getcwd())} &&")
    if os.environ.get("PACTIVE_STATE_DIR"):
        before.append(f"PACTIVE_STATE_DIR={shell_word(Root().path)}")
    if assistant := os.environ.get("PACTIVE_ASSISTANT"):
        before.append(f"PACTIVE_ASSISTANT={shell_word(assistant)}")
    return " ".join([*before, command_line(*words)])
