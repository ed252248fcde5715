"""Pages: the sorted rows of the index, in pieces that are each read and checked as a whole."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from operator import add

from msgspec import Raw, Struct, json

Numbers = tuple[int, ...]
Row = tuple[str, Numbers]
Range = tuple[str, str]
"""The keys from the first on, up to but without the second."""

AFTER_ALL_KEYS = "\U0010ffff"

_MOST_ROWS = 64
_numbers = json.Decoder(Numbers).decode
_encode = json.Encoder().encode


class Page(Struct, array_like=True, gc=False):
    """All rows with a key from `low` up to `high`. So a page also proves that a key is absent."""

    low: str = ""
    high: str = AFTER_ALL_KEYS
    keys: list[str] = []
    values: list[Raw] = []
    """Each is decoded only when it is asked for."""

    def rows(self, low: str, high: str, most: int) -> list[Row]:
        """Return the last `most` rows in a range, last first."""
        end = bisect_left(self.keys, high)
        if not end or self.keys[end - 1] < low:
            return []
        start = bisect_left(self.keys, low, max(0, end - most), end)
        return [(self.keys[at], _numbers(self.values[at])) for at in reversed(range(start, end))]

    def add(self, rows: Mapping[str, Numbers]) -> None:
        """Add rows. Where the page has the key already, the two are `combined`."""
        keys, values, done = list[str](), list[Raw](), 0
        for key in sorted(rows):
            at, numbers = bisect_left(self.keys, key, done), rows[key]
            if at > done:
                keys += self.keys[done:at]
                values += self.values[done:at]
            if (done := at) < len(self.keys) and self.keys[at] == key:
                numbers, done = combined(_numbers(self.values[at]), numbers), at + 1
            keys.append(key)
            values.append(Raw(_encode(numbers)))
        self.keys, self.values = keys + self.keys[done:], values + self.values[done:]

    def split(self) -> Iterator["Page"]:
        """Yield the page in equal parts, none of which has too many rows."""
        count = len(self.keys)
        if count <= _MOST_ROWS:
            yield self
            return
        parts = -(-count // _MOST_ROWS)
        cuts = [count * part // parts for part in range(parts + 1)]
        bounds = [self.low, *(self.keys[cut] for cut in cuts[1:-1]), self.high]
        for part in range(parts):
            own = slice(cuts[part], cuts[part + 1])
            yield Page(bounds[part], bounds[part + 1], self.keys[own], self.values[own])


def combined(some: Numbers, more: Numbers) -> Numbers:
    """Return the greater of the first numbers, and the sums of the others."""
    return max(some[0], more[0]), *map(add, some[1:], more[1:])
