"""Compares two outputs of an `--on-change` command, and shows as much as fits a prompt."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from msgspec import Struct

CHARACTERS_AT_ONCE = 32 * 1024
_CONTEXT_LINES = 2
_LINES_AT_ONCE = 2000
"""`difflib` takes quadratic time, so it compares this many lines at a time."""
_MORE = "(More has changed. The next run is shown that.)"

Edit = tuple[str, int, int, int, int]
"""As in `difflib`: a kind, a range of the old lines, and a range of the new ones."""


class Difference(Struct, frozen=True):
    diff: str
    """In the unified format, without file names. Empty if nothing has changed."""
    seen: str
    """The old output with only the changes that the diff shows. The rest are yet to come."""


class _Hunks(SequenceMatcher[str]):
    """Groups edits that are already known."""

    def __init__(self, edits: list[Edit]) -> None:
        self._edits = edits

    def get_opcodes(self) -> list[Edit]:  # type: ignore[override]
        return self._edits


def difference(before: str, after: str) -> Difference:
    """Return the first changes from one output to the next. No changed line is cut."""
    old, new = before.splitlines(), after.splitlines()
    edits = [*_edits_that_fit(old, new)]
    lines = [*_unified(old, new, [*edits])]
    _, _, old_end, _, new_end = edits[-1] if edits else ("", 0, 0, 0, 0)
    if old[old_end:] == new[new_end:]:
        return Difference("\n".join(lines), after)
    seen = "".join(f"{line}\n" for line in (*new[:new_end], *old[old_end:]))
    return Difference("\n".join((*lines, _MORE)), seen)


def _edits(old: Sequence[str], new: Sequence[str]) -> Iterator[Edit]:
    i = j = 0
    while i < len(old) or j < len(new):
        a, b = old[i : i + _LINES_AT_ONCE], new[j : j + _LINES_AT_ONCE]
        found = SequenceMatcher(None, a, b).get_opcodes()
        is_cut = i + len(a) < len(old) or j + len(b) < len(new)
        if is_cut and found[-1][0] != "equal":
            found.pop()  # It may be only the cut that makes those lines differ.
        if not found:
            gone, come = _nearest_shared_line(old[i:], new[j:])
            found = [("replace", 0, gone, 0, come)]
        yield from ((kind, i + i1, i + i2, j + j1, j + j2) for kind, i1, i2, j1, j2 in found)
        i, j = i + found[-1][2], j + found[-1][4]


def _nearest_shared_line(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """Return where two texts that begin differently next agree, or else their ends."""
    first_in_new = {line: j for j, line in reversed([*enumerate(new)])}
    shared = ((i, first_in_new[line]) for i, line in enumerate(old) if line in first_in_new)
    return min(filter(any, shared), key=sum, default=(len(old), len(new)))


def _edits_that_fit(old: Sequence[str], new: Sequence[str]) -> Iterator[Edit]:
    """Yield edits until their lines fill a prompt. The last one may be only a part of an edit."""
    size = 0
    for kind, i1, i2, j1, j2 in _edits(old, new):
        if kind == "equal":
            yield kind, i1, i2, j1, j2
            context = {*range(i1, i2)[:_CONTEXT_LINES], *range(i1, i2)[-_CONTEXT_LINES:]}
            size += sum(len(old[i]) + 2 for i in context) if size else 0
            continue
        i, j = i1, j1
        while (i, j) != (i2, j2) and size < CHARACTERS_AT_ONCE:
            pair = *old[i : min(i + 1, i2)], *new[j : min(j + 1, j2)]
            size += sum(len(line) + 2 for line in pair)
            i, j = min(i + 1, i2), min(j + 1, j2)
        if (i, j) != (i1, j1):
            yield kind, i1, i, j1, j
        if (i, j) != (i2, j2):
            return


def _unified(old: Sequence[str], new: Sequence[str], edits: list[Edit]) -> Iterator[str]:
    for hunk in _Hunks(edits).get_grouped_opcodes(_CONTEXT_LINES):
        if all(kind == "equal" for kind, *_ in hunk):
            continue
        (_, i, _, j, _), (_, _, i_end, _, j_end) = hunk[0], hunk[-1]
        yield f"@@ -{i + (i_end > i)},{i_end - i} +{j + (j_end > j)},{j_end - j} @@"
        for kind, i1, i2, j1, j2 in hunk:
            yield from (f"{' ' if kind == 'equal' else '-'}{line}" for line in old[i1:i2])
            yield from (f"+{line}" for line in new[j1:j2] if kind != "equal")
