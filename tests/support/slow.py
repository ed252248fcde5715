"""Cases that only the full run has time for."""

import pytest


def slow_after(count, cases):
    """The cases for `parametrize`, with all but the first `count` marked as slow."""
    return [
        pytest.param(*case if isinstance(case, tuple) else [case], marks=pytest.mark.slow)
        if number >= count
        else case
        for number, case in enumerate(cases)
    ]
