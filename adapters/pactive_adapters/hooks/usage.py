"""Counts what pactive's turns in a live session have used, from the host's saved conversation.

No hook is told the usage. It is recorded after the run's outcome, since the host saves a reply a
little later, and goes on with a turn whose run has closed. As a program: `usage HOST_PID`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from glob import escape, glob
from itertools import dropwhile, takewhile, zip_longest
from math import inf

from msgspec import Struct

from pactive_adapters.hooks import files
from pactive_adapters.hooks.headless.stream import Message, Tokens
from pactive_adapters.hooks.headless.usage import UsageCount
from pactive_adapters.json_lines import decoded
from pactive_core import Pactive, Usage
from pactive_core.adapter import started_at


class _Turn(Struct, array_like=True):
    """The start of a turn of ours, as `files.note_turn` wrote it."""

    began: float
    ids: tuple[str, str, str | None]
    conversation_file: str
    offset: int


class _Reply(Struct):
    id: str = ""
    model: str | None = None
    usage: Tokens | None = None


class _Origin(Struct):
    kind: str = ""


class _Sent(Struct, kw_only=True):
    origin: _Origin | None = None


class _Line(_Sent):
    """A line of a saved conversation. Each block of a reply repeats its request's id and usage."""

    timestamp: datetime
    message: _Reply | None = None
    attachment: _Sent | None = None
    """What joined a running turn, such as a prompt."""

    @property
    def at(self) -> float:
        return self.timestamp.timestamp()

    @property
    def is_persons(self) -> bool:
        return (self.attachment or self).origin == _Origin("human")


def record(pactive: Pactive, pid: int) -> None:
    """Record the usage of our turns in this host, which must be idle, and in dead hosts."""
    for path in glob(files.turns_path(escape(pactive.state_dir), "*")):
        name = os.path.basename(path)
        if name.isdecimal() and (int(name) == pid or started_at(int(name)) is None):
            with files.locked(path) as file:
                file.seek(0)
                turns = [turn for line in file if (turn := decoded(line, _Turn))]
                for turn, following in zip_longest(turns, turns[1:]):
                    if used := _used(turn, following.began if following else inf):
                        pactive.sessions.monitor(pid).record_usage(*turn.ids, used=used)
                os.unlink(path)


def _used(turn: _Turn, end: float) -> Usage | None:
    """Return the usage up to a person's next prompt, and of the sub-agents at work before it."""
    count, prompted_at = UsageCount(resumed=False), inf

    def add(agent: str | None, line: _Line) -> None:
        if (reply := line.message) and reply.usage:
            count.add_message(agent, Message(reply.id, reply.model, reply.usage))

    for line in _lines(turn.conversation_file, turn.offset, turn.began, end):
        if line.is_persons:
            prompted_at = line.at
            break
        add(None, line)
    folder = escape(turn.conversation_file.removesuffix(".jsonl"))
    for path in glob(f"{folder}/subagents/**/*.jsonl", recursive=True):
        lines = list(_lines(path, 0, turn.began, end))
        for line in lines if lines and lines[0].at < prompted_at else ():
            add(path, line)
    return count.meter().usage(estimate=True)


def _lines(path: str, offset: int, began: float, end: float) -> Iterator[_Line]:
    """Yield the lines of that time. Most files are of earlier sub-agents, and are not read."""
    with suppress(OSError), open(path, "rb") as file:
        if offset or os.fstat(file.fileno()).st_mtime >= began:
            file.seek(offset)
            lines = filter(None, (decoded(line, _Line) for line in file))
            since = dropwhile(lambda line: line.at < began, lines)
            yield from takewhile(lambda line: line.at < end, since)


if __name__ == "__main__":
    record(Pactive(), int(sys.argv[1]))
