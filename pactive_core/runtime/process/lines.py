"""Splits a stream into lines, and can keep a long one on disk instead of in memory."""

from collections.abc import Callable, Iterator
from io import BytesIO
from typing import IO

LINE_BYTES = 64 * 1024 * 1024
"""A longer line is passed over."""
LONG_LINE_BYTES = 1024 * 1024

Shorten = Callable[[IO[bytes]], bytes]
"""Takes a long line as a file, and returns what is to be read in its place, or nothing."""


class LineSplitter:
    """Collects chunks into lines. With `spools`, a long line goes to a file that has no name."""

    def __init__(self, *, spools: bool) -> None:
        self._spools = spools
        self._line: IO[bytes] = BytesIO()

    def lines_in(self, chunk: bytes) -> Iterator[bytes | IO[bytes]]:
        """Yield each line that the chunk ends. A file is good until the next line is asked for."""
        *ends, rest = chunk.split(b"\n")
        if ends and self._line.tell():
            self._add(ends.pop(0))
            with self._line as line:
                self._line = BytesIO()
                if line.tell() <= LINE_BYTES:
                    line.seek(0)
                    yield line.getvalue() if isinstance(line, BytesIO) else line
        yield from filter(None, ends)
        self._add(rest)

    def close(self) -> None:
        self._line.close()

    def _add(self, piece: bytes) -> None:
        if self._line.tell() <= LINE_BYTES:
            self._line.write(piece)
        if self._spools and isinstance(self._line, BytesIO) and self._line.tell() > LONG_LINE_BYTES:
            from tempfile import TemporaryFile  # Few turns have such a line.

            so_far, self._line = self._line, TemporaryFile()  # noqa: SIM115
            self._line.write(so_far.getvalue())
