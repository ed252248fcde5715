"""Counts what pactive's turns in a live session have used, from the host's saved conversation.

No hook is told the usage. It is recorded after the run's outcome, since the host saves a reply a
little later, and goes on with a turn whose run has timed out or was cancelled.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from glob import escape, glob
from itertools import dropwhile, takewhile, zip_longest
from typing import TypeVar

import msgspec

from pactive_adapters.hooks import files
from pactive_adapters.hooks.headless.stream import Message, Tokens
from pactive_adapters.hooks.headless.usage import UsageCount
from pactive_adapters.json_lines import decoded
from pactive_core import Pactive, Usage
from pactive_core.adapter import started_at

T = TypeVar("T")


class _Start(msgspec.Struct, array_like=True):
    """The start of a turn, as `files` notes it. Someone else's has only its time."""

    at: float
    ids: tuple[str, str, str | None] | None = None
    conversation_file: str = ""
    offset: int = 0


class _Reply(msgspec.Struct):
    id: str
    usage: Tokens
    model: str | None = None


class _Saved(msgspec.Struct):
    """One block of a reply. Each repeats the id and the usage of its request."""

    timestamp: datetime
    message: _Reply


def record(pactive: Pactive, pid: int) -> None:
    """Record the usage of our turns in this host, which must be idle, and in dead hosts."""
    for path in glob(files.turns_path(escape(pactive.state_dir), "[0-9]*")):
        name = os.path.basename(path)
        if name.isdecimal() and (int(name) == pid or started_at(int(name)) is None):
            with files.locked(path) as file:
                file.seek(0)
                starts = list(_decoded(file, _Start))
                for start, next_start in zip_longest(starts, starts[1:]):
                    end = next_start.at if next_start else float("inf")
                    if start.ids and (usage := _used(start, end)):
                        pactive.sessions.monitor(pid).record_usage(*start.ids, used=usage)
                os.unlink(path)


def _used(start: _Start, end: float) -> Usage | None:
    """Return the usage from a turn's start to `end`. Each sub-agent has a file of its own."""
    folder = escape(start.conversation_file.removesuffix(".jsonl"))
    count = UsageCount(resumed=False)
    offsets = dict.fromkeys(glob(f"{folder}/subagents/**/*.jsonl", recursive=True), 0)
    for path, offset in {**offsets, start.conversation_file: start.offset}.items():
        with suppress(OSError), open(path, "rb") as file:
            if path in offsets and os.fstat(file.fileno()).st_mtime < start.at:
                continue
            file.seek(offset)
            saved = _decoded((line for line in file if b'"usage"' in line), _Saved)
            saved = dropwhile(lambda each: each.timestamp.timestamp() < start.at, saved)
            for each in takewhile(lambda each: each.timestamp.timestamp() < end, saved):
                reply = each.message
                count.add_message(path, Message(reply.id, reply.model, reply.usage))
    return count.meter().usage(estimate=True)


def _decoded(lines: Iterable[bytes], kind: type[T]) -> Iterator[T]:
    return filter(None, (decoded(line, kind) for line in lines))
