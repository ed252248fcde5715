"""Pages: the sorted rows of the index, in pieces that are each read and checked as a whole."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import starmap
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

    def rows(self, low: str, high: str) -> Iterator[Row]:
        """Yield the rows in a range, last first."""
        for at in reversed(range(bisect_left(self.keys, low), bisect_left(self.keys, high))):
            yield self.keys[at], _numbers(self.values[at])

    def add(self, rows: Mapping[str, Numbers]) -> None:
        """Add rows. Where the page has the key already, the numbers are summed."""
        merged = dict(zip(self.keys, self.values, strict=True))
        for key, numbers in rows.items():
            old = merged.get(key)
            merged[key] = Raw(_encode(numbers if old is None else summed(_numbers(old), numbers)))
        self.keys = sorted(merged)
        self.values = [*map(merged.__getitem__, self.keys)]

    def split(self) -> Iterator["Page"]:
        """Yield the page in equal parts, none of which has too many rows."""
        count = len(self.keys)
        parts = max(1, -(-count // _MOST_ROWS))
        cuts = [count * part // parts for part in range(parts + 1)]
        bounds = [self.low, *(self.keys[cut] for cut in cuts[1:-1]), self.high]
        for part in range(parts):
            own = slice(cuts[part], cuts[part + 1])
            yield Page(bounds[part], bounds[part + 1], self.keys[own], self.values[own])


def summed(some: Numbers, more: Numbers) -> Numbers:
    return tuple(starmap(add, zip(some, more, strict=True)))
