"""Some days of the year that `benchmarks/run.py year` lives in full."""

from datetime import timedelta

import pytest

from support.simulation.year import Year

BEFORE_SUMMER_TIME = "2027-03-25T00:00:00Z"


def lived(root, days, tasks):
    year = Year(root, BEFORE_SUMMER_TIME, assistants=8, tasks=tasks)
    year.live(days, between_mishaps=timedelta(hours=10))
    return year


@pytest.mark.slow
def test_the_promises_hold_through_days_with_every_kind_of_mishap(root):
    year = lived(root, days=9, tasks=150)
    auditor = year.judge()
    assert len(year.mishaps) == 11
    assert len(year.heard) > 50
    assert year.untouched or year.begun
    assert "ok" in auditor.outcomes.values()


def test_a_prompt_that_an_agent_got_twice_is_found(root):
    year = lived(root, days=1, tasks=40)
    year.heard.append(year.heard[-1]._replace(at=year.now + timedelta(days=1)))
    with pytest.raises(AssertionError):
        year.judge()
