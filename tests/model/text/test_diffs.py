"""The diffs that `--on-change` shows lose no change, however they are cut."""

from collections import Counter
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pactive_core.model.text import diffs

LINES = st.lists(st.sampled_from(["", "a", "b", "c", "a longer line"]), max_size=30)


def text_of(lines):
    return "".join(f"{line}\n" for line in lines)


def test_a_diff_is_in_the_unified_format():
    found = diffs.difference(text_of("abcdefghij"), text_of("abcXefghijk"))
    assert found.diff.split("\n") == [
        *("@@ -2,5 +2,5 @@", " b", " c", "-d", "+X", " e", " f"),
        *("@@ -9,2 +9,3 @@", " i", " j", "+k"),
    ]


@pytest.mark.parametrize("sign", "+-")
def test_a_long_block_of_lines_makes_no_others_look_changed(sign):
    block, rest = [f"n{n}" for n in range(2100)], [f"line {n}" for n in range(10_000)]
    texts = text_of(rest), text_of(block + rest)
    found = diffs.difference(*(texts if sign == "+" else texts[::-1]))
    changed = [line for line in found.diff.split("\n") if line[0] in "+-("]
    assert changed == [sign + line for line in block]


@given(LINES, LINES, st.integers(1, 40), st.integers(1, 8))
def test_the_diffs_of_runs_in_a_row_add_up_to_the_whole_change(old, new, characters, lines):
    seen, counts = text_of(old), Counter(old)
    with patch.multiple(diffs, CHARACTERS_AT_ONCE=characters, _LINES_AT_ONCE=lines):
        for _ in range(len(old) + len(new) + 1):
            found = diffs.difference(seen, text_of(new))
            for line in found.diff.split("\n"):
                counts[line[1:]] += {"+": 1, "-": -1}.get(line[:1], 0)
            seen = found.seen
    assert (found.diff, seen, +counts) == ("", text_of(new), Counter(new))
