"""Everyday English and Chinese. The tables in `phrases/` are model-labelled."""

import re
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from model.scenes import at
from pactive_core import InvalidValue

MONDAY = "2027-01-04T10:00"


def rows(name):
    lines = (Path(__file__).parent / "phrases" / f"{name}.txt").read_text().splitlines()
    pairs = (line.split(" = ") for line in lines if not line.startswith("#"))
    return [pytest.param(key, phrases.split(" | "), id=key) for key, phrases in pairs]


def walls(p, phrase, count, zone="Europe/Berlin"):
    try:
        instants = p.when(phrase, start=MONDAY, count=count, tz=zone)
    except InvalidValue as refusal:
        return refusal.cause
    return [each.astimezone(ZoneInfo(zone)).replace(tzinfo=UTC) for each in instants]


@pytest.mark.parametrize(("expected", "phrases"), [*rows("once"), *rows("recurring")])
def test_a_phrase_has_the_times_that_it_means(p, expected, phrases):
    meant = [at(each) for each in expected.split()]
    assert {each: found for each in phrases if (found := walls(p, each, 3)) != meant} == {}


@pytest.mark.parametrize(("cause", "phrases"), rows("refused"))
def test_a_refusal_names_its_cause_and_offers_a_phrase_that_works(p, clock, cause, phrases):
    clock.set(datetime.fromisoformat(f"{MONDAY}Z"))
    causes = {each: str(walls(p, each, 1)) for each in phrases}
    assert {each: found for each, found in causes.items() if cause not in found} == {}
    for phrase in phrases if cause != "never matches" else ():
        assert all(p.when(offer) for offer in offers(p, phrase))


def offers(p, phrase):
    with pytest.raises(InvalidValue) as refusal:
        p.when(phrase)
    quoted = re.match(r"Try (.+)\. Accepted", refusal.value.next_step)[1]
    return [each[1:-1] for each in quoted.split(" or ")]


@pytest.mark.parametrize(
    ("phrase", "nearest"),
    [
        ("tomorrow", ["tomorrow at 9:00"]),
        ("明天晚上", ["明天晚上 20点"]),
        ("every day at 5", ["every day at 5pm", "every day at 5am"]),
        ("明天3点", ["明天下午3点", "明天早上3点"]),
        ("3/4 9:00", ["March 4 9:00", "April 3 9:00"]),
        ("next friday 9:00", ["Friday 8 January at 09:00", "Friday 15 January at 09:00"]),
        ("9am PDT", ["9am America/Los_Angeles"]),
        ("every 3M", ["every 3m", "every 90d"]),
        ("biweekly", ["every other week"]),
        ("in a few days", ["in 3 days"]),
        ("every day at 9:00 except holidays", ["every day at 9:00"]),
        ("非工作日9点", ["明天9点"]),
        ("every wendesday", ["every wednesday at 9:00"]),
    ],
)
def test_the_offer_is_the_nearest_phrase(p, clock, phrase, nearest):
    clock.set(datetime.fromisoformat(f"{MONDAY}Z"))
    assert offers(p, phrase) == nearest


@pytest.mark.parametrize(
    ("released", "meant"),
    [
        ("at 2027-7-1T9 am +08", "2027-07-01T01:00Z"),
        ("2027-07-01 at 6:30pmZ", "2027-07-01T18:30Z"),
        ("2027-07-01 09:00 -0530", "2027-07-01T14:30Z"),
        ("today at 23:59:59.5", "2027-01-01T23:59:59.500000Z"),
        ("1.5 days, and 3 min", "2163m"),
        ("1H30M", "90m"),
        ("every d", "every 24h"),
        ("every week", "every 168h"),
        ("every day", "every 24h"),
        ("every day at 5:00", "0 5 * * *"),
        ("every days 9a.m", "0 9 * * *"),
        ("every wedn thurs sat 2am", "0 2 * * 3,4,6"),
        ("every fri to mon 2am", "0 2 * * 0,1,5,6"),
        ("every weekends & mon-mon at 12am", "0 0 * * 0,1,6"),
    ],
)
def test_a_rare_spelling_that_the_released_version_took_keeps_its_times(p, released, meant):
    assert p.when(released) == p.when(meant)
