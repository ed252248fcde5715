"""Shortens a long line of JSON, such as an event with a tool's whole output, in little memory."""

import os
from collections.abc import Iterator
from typing import IO

GAP = " [pactive left out a part of this] "

_CHUNK_BYTES = 256 * 1024
_START_BYTES = 512 * 1024
"""How much of a long string's start is kept: more than a transcript keeps of most texts."""
_END_BYTES = 16 * 1024
"""How much of its end is kept, since a command's errors come last."""
_SHORT_BYTES = 256
_MOST_BYTES = 1536 * 1024


def shortened(line: IO[bytes]) -> bytes:
    """Return the JSON with `GAP` in its long strings, or nothing if it is too long even so.

    Once the result has `_START_BYTES`, only short strings are kept, such as ids and names.
    """
    fd, kept, start, in_string = line.fileno(), bytearray(), 0, False
    for end in _quotes_and_end(fd):
        size, has_room = end - start, len(kept) < _START_BYTES
        if in_string and not has_room and size > _SHORT_BYTES:
            kept += GAP.encode() + b'"'
        elif in_string and size > _START_BYTES + _END_BYTES:
            # A space is in no escape, no character and no key, so it is safe to cut there.
            first = os.pread(fd, _START_BYTES, start).rpartition(b" ")[0]
            last = os.pread(fd, _END_BYTES, end - _END_BYTES).partition(b" ")[2]
            kept += first + GAP.encode() + last + b'"'
        elif len(kept) + size > _MOST_BYTES:
            return b""
        else:
            kept += os.pread(fd, size + 1, start)
        start, in_string = end + 1, not in_string
    return bytes(kept)


def _quotes_and_end(fd: int) -> Iterator[int]:
    """Yield the offset of each quote that opens or closes a string, and then the file's size."""
    offset, is_escaped = 0, False
    while chunk := os.pread(fd, _CHUNK_BYTES, offset):
        plain = b"_" + chunk[1:] if is_escaped else chunk
        plain = plain.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        at = -1
        while (at := plain.find(b'"', at + 1)) >= 0:
            yield offset + at
        offset, is_escaped = offset + len(chunk), plain.endswith(b"\\")
    yield offset
