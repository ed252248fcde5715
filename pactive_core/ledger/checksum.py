"""The checksum with which each line of format 2 ends.

A line's last key is `"crc":"SSSSSSSSEEEEEEEE"`. Both halves are the CRC-32 of all the file's bytes
so far: S at the start of the line, and E just before E itself. So one line can be checked alone,
a block of lines with one call, and a file's last bytes stand for all before them.

Each function takes whole lines. Those of format 1 have no checksum.
"""

from io import BytesIO
from operator import itemgetter
from zlib import crc32

_KEY, _CLOSE = b',"crc":"', b'"}\n'
_DIGITS = 8
_END_BYTES = _DIGITS + len(_CLOSE)
_BYTES = len(_KEY) + _DIGITS + _END_BYTES
_without_checksum = itemgetter(slice(-_BYTES))


def seal(lines: bytes, tail: bytes) -> bytes:
    """Add a checksum to each line. `tail` is the end of the file that they are to continue."""
    crc, parts = _crc_after(tail) or 0, list[bytes]()
    for line in lines.split(b"\n")[:-1]:
        start = b"%s%s%08x" % (line.rstrip()[:-1], _KEY, crc)
        crc = crc32(start, crc)
        end = b"%08x%s" % (crc, _CLOSE)
        crc = crc32(end, crc)
        parts += start, end
    return b"".join(parts)


def strip(lines: bytes) -> bytes:
    """Return the lines without their checksums, which this does not check."""
    if not is_sealed(lines):
        return lines
    # Each line that is read comes here, and `split` with a loop takes twice as long.
    return b"}\n".join([*map(_without_checksum, BytesIO(lines)), b""])


def is_sealed(lines: bytes) -> bool:
    """Return whether the last of the lines has a checksum."""
    return lines.endswith(_CLOSE) and lines[-_BYTES:].startswith(_KEY)


def is_intact(lines: bytes) -> bool:
    """Return whether the lines have checksums, and are as they were written."""
    start = _crc_before(lines)
    if start is None:
        return False
    return lines.endswith(b"%08x%s" % (crc32(memoryview(lines)[:-_END_BYTES], start), _CLOSE))


def follows(lines: bytes, tail: bytes) -> bool:
    """Return whether the lines were written to continue a file that ends with `tail`."""
    start = _crc_before(lines)
    return start == _crc_after(tail) if tail else not start


def _crc_before(lines: bytes) -> int | None:
    """Return the file's CRC at the start of the lines, as the first of them states it."""
    end = lines.find(b"\n") + 1
    checksum = lines[max(0, end - _BYTES) : end]
    return _number(checksum[len(_KEY) : -_END_BYTES]) if is_sealed(checksum) else None


def _crc_after(tail: bytes) -> int | None:
    """Return the CRC of a whole file, from its last bytes."""
    stated = _number(tail[-_END_BYTES : -len(_CLOSE)]) if is_sealed(tail) else None
    return None if stated is None else crc32(tail[-_END_BYTES:], stated)


def _number(digits: bytes) -> int | None:
    try:
        return int(digits, 16)
    except ValueError:
        return None
