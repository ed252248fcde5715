"""`--when`, `--since`, durations, and the values of config keys."""

import re
from ast import literal_eval
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import msgspec

from fuzz.varying import vary_text
from pactive_core import InvalidValue
from pactive_core.model import config
from pactive_core.model.time import durations, when
from pactive_core.model.time.describe import describe
from pactive_core.model.time.grammar import chinese, english
from pactive_core.model.time.recurrence import Rule

FORMS = [
    *(
        "now",
        "10m",
        "1h30m",
        "in 2 hours",
        "1.5 days and 3 min",
        "1hand 2m",
        "2w ago",
        "18:30",
        "6:30pm",
    ),
    *("tomorrow 9:00", "today at 23:59:59.5", "2027-07-01T09:00", "2027-07-01 09:00+08:00"),
    *("2027-03-14 2:30", "2999-12-31T23:59Z", "every 1h", "every 90 minutes", "every day at 9:00"),
    *("every mon,thu at 18:30", "every fri to mon 2am", "0 9 * * 1-5", "*/15 2 29 feb *", "@daily"),
    *("30 1,2 1-7 3-11/2 sun", "0 0 L * *", "0 0 * * 5#3", "0 12 * * 5L", "22:00-07:00", "$2.50"),
]
WORDS = [*" :,-/*+.#@", "every ", " at ", "in ", "am", "z", "l", "w", "h", "weekend", "dec", "and "]
WORDS += [f" {word} " for words in english.WORDS.values() for word in words.split("|")[:1]]
WORDS += [word for words in chinese.WORDS.values() for word in words.split("|")[:1]]
WORDS += [
    *"一二三五十两第",
    ";BYSETPOS=-1",
    ";BYMONTH=2",
    ";INTERVAL=3",
    ";BYWEEKNO=53",
    ";WKST=SU",
]
PHRASES = [
    phrase
    for table in sorted((Path(__file__).parents[1] / "model/time/phrases").iterdir())
    for line in table.read_text().splitlines()[1:]
    for phrase in line.split(" = ")[1].split(" | ")
]
MOMENTS = [
    ("UTC", "2027-01-01T00:00:00Z"),
    ("America/New_York", "2027-03-14T06:59:30Z"),
    ("America/New_York", "2027-11-07T05:30:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T14:45:00.5Z"),
    ("Pacific/Kiritimati", "2027-12-31T10:00:00Z"),
    ("Pacific/Apia", "2011-12-29T22:00:00Z"),  # The next day was skipped there.
    ("America/Santiago", "2027-09-05T03:00:00Z"),
]
_BETWEEN_OFFERS = "(?<=['\"]) or (?=['\"])"


def seeds():
    return [form.encode() for form in (*FORMS, *PHRASES)]


def vary(data, random):
    return vary_text(data.decode(errors="replace"), random, WORDS).encode(errors="surrogatepass")


def check(data, folder):
    text = data.decode(errors="surrogateescape")  # As Python reads a command line.
    zone, now = MOMENTS[crc32(data) % len(MOMENTS)]
    now = datetime.fromisoformat(now)
    _check_rule(text, now, zone)
    _check_duration(text)
    with suppress(InvalidValue):
        assert when.parse_since(text, now, zone).utcoffset() == timedelta(0)
    for key in (config.QUIET_HOURS, config.COOLDOWN, config.COST_LIMIT, config.HOURLY_LIMIT):
        try:
            value = key.parse(text)
        except InvalidValue:
            continue
        assert key.parse(str(value)) == value


def _times(text, now, zone, calendar):
    rule = when.parse_when(text, now, zone, calendar)
    return when.occurrences(rule, 4, now, when.zone_in(text) or zone)


def _check_rule(text, now, zone):
    calendar = "CN" if len(text) % 4 == 0 else None
    try:
        times = _times(text, now, zone, calendar)
    except InvalidValue as refusal:
        if offers := re.match(r"Try (.+)\. Accepted", refusal.next_step or ""):
            for offer in literal_eval(f"[{re.sub(_BETWEEN_OFFERS, ',', offers[1])}]"):
                assert _times(offer, now, zone, calendar)
        return
    rule, zone = when.parse_when(text, now, zone, calendar), when.zone_in(text) or zone
    _check_words(rule, times, now, zone)
    assert now <= times[0]
    for earlier, later in pairwise(times):
        assert earlier < later
        for between in (earlier + (later - earlier) / 2, later - timedelta(microseconds=1)):
            assert rule.after(between, zone) == later
    assert msgspec.json.decode(msgspec.json.encode(rule), type=Rule) == rule
    assert when.parse_when(when.written(text), now, zone, calendar) == rule
    if rule.kind == "once":
        assert when.parse_when(rule.at, now, zone).at == rule.at
    if rule.kind == "cron":
        assert when.parse_when(rule.expression, now, zone) == rule


def _check_words(rule, times, now, zone):
    """The words name their own zone and calendar, and show an instant to the second."""
    words = describe(rule, zone)
    if rule.kind == "once":
        assert when.parse_when(words, now, "Asia/Kabul").at == rule.at.replace(microsecond=0), words
    else:
        assert _times(words, now, "Asia/Kabul", None) == times, words


def _check_duration(text):
    try:
        seconds = durations.whole_seconds(text, "it")
    except InvalidValue:
        return
    assert 1 <= seconds <= durations.LONGEST_SECONDS
    assert durations.whole_seconds(durations.typed(seconds), "it") == seconds
