"""Turns a phrase that recurs into a rule: an interval's length, or times of day on some days."""

from datetime import datetime

from msgspec.structs import replace

from pactive_core.model.time.cron import simplest_rule
from pactive_core.model.time.days import Days
from pactive_core.model.time.durations import DAY
from pactive_core.model.time.grammar import hours, lengths
from pactive_core.model.time.grammar.once import DAY_PARTS, day_of, days_in_month
from pactive_core.model.time.grammar.phrase import Phrase
from pactive_core.model.time.recurrence import RRule, Rule
from pactive_core.model.time.refusals import Refusal
from pactive_core.model.time.zones import wall_at, zone_named

_INTERVAL_PARTS = {"recurs", "every", "step", "zone", "count"}
_PARTS = (
    *_INTERVAL_PARTS,
    *("needs_time", "within", "weekdays", "working", "positions", "month_days", "months"),
    *("except_weekdays", "without_holidays", "times", "span", "minute", "daypart", "start"),
    "calendar",
)
_MINUTES_A_DAY = 1440


def recurs(phrase: Phrase) -> bool:
    """Say whether a phrase recurs. `Monday to Friday` and `of the month` do, with no `every`."""
    is_one_off = phrase.shift or phrase.says_next or phrase.positions
    has_days = len(phrase.weekdays) > 1 or phrase.working
    return bool(phrase.recurs or phrase.within or (has_days and not is_one_off))


def interval_seconds(phrase: Phrase) -> int | None:
    """Return the phrase's period, if it says no more than that."""
    length = phrase.every or phrase.step
    is_plain = phrase.said() <= _INTERVAL_PARTS and phrase.count in (None, 1)
    if not (length and is_plain) or (phrase.every and phrase.step):
        return None
    try:
        return None if lengths.months_in(length) else lengths.seconds_in(length, "an interval")
    except Refusal as refusal:
        raise Refusal(refusal.cause, *(f"every {each}" for each in refusal.repairs)) from None


def recurring(phrase: Phrase, now: datetime, zone: str, calendar: str | None) -> Rule:
    """Return the rule of a phrase that is more than an interval."""
    if phrase.offset is not None:
        raise Refusal("an offset does not tell whether clocks change in summer, so name a zone")
    phrase.require_only("a recurring rule", *_PARTS)
    if phrase.calendar:
        from pactive_core.model.time.calendars import checked_calendar

        calendar = checked_calendar(phrase.calendar)
    days = _with_exceptions(phrase, _days(phrase, calendar), calendar)
    if phrase.calendar and not days.calendar:
        raise Refusal("a calendar is for working days or holidays, and it names neither")
    minutes = _stepped(phrase, days) if phrase.step else _listed(phrase, days)
    _require_count(phrase, days, minutes)
    rule = RRule(replace(days, every=1), tuple(sorted(set(minutes))), fixed_time=not phrase.step)
    if phrase.start or days.every > 1:
        rule = _started(phrase, rule, days.every, now, zone, calendar)
    return simplest_rule(rule)


def _started(
    phrase: Phrase, rule: RRule, every: int, now: datetime, zone: str, calendar: str | None
) -> RRule:
    """Give a rule its first day, from which `every other` counts: the first that matches."""
    tz = zone_named(zone)
    today = wall_at(now, tz).date()
    if phrase.start:
        phrase.start.require_only("a first day", *DAY_PARTS, "count")
        start = day_of(phrase.start, today, calendar)
        if start == today and phrase.start.said() <= {"weekdays", "count"}:
            raise Refusal("its first day could be today or a week from today, so give a date")
        if every == 1 and start <= today:
            return rule
        first = rule.days.first_from(start)
    else:
        due = rule.after(now, zone)
        is_today = due and wall_at(due, tz).date() == today
        first = rule.days.first_from(today if is_today else today + DAY)
    if first is None:
        raise Refusal("the rule never matches, since no such date exists")
    return replace(rule, days=replace(rule.days, every=every, start=first))


def _period(phrase: Phrase) -> tuple[int, str]:
    """Return the count and the unit of the period that the days recur in."""
    implied = "mo" if phrase.month_days or phrase.positions else "d"
    (count, unit), *more = phrase.every or ((1, phrase.within or implied),)
    if (count, unit) == (0.5, "y"):
        count, unit = 6, "mo"
    if more or count not in range(1, 1000):
        raise Refusal("with days or times, a period is a whole number of one unit, under 1000")
    if phrase.within not in (None, unit) and not (phrase.within == "mo" and phrase.months):
        raise Refusal("it gives two periods, and a task has one schedule")
    return int(count), unit


def _days(phrase: Phrase, calendar: str | None) -> Days:
    count, unit = _period(phrase)
    days = days_in_month(phrase, calendar)
    if unit in ("d", "w"):
        return _in_week(phrase, days, count, unit)
    has_weekdays = phrase.weekdays or phrase.working
    if not (phrase.month_days or phrase.positions):
        repair = phrase.adding("on the 1st", "1号")
        raise Refusal("it does not say on which day of the month", repair)
    if phrase.step and phrase.month_days and not (phrase.every or phrase.within):
        raise Refusal("it does not say whether that day recurs; for one day, use --until")
    if phrase.month_days and has_weekdays:
        raise Refusal("it gives both a day of the month and days of the week")
    if unit == "mo" and not (count > 1 and phrase.months):
        return replace(days, every=count)
    if unit == "y" and phrase.months and not (count > 1 and days.positions):
        return replace(days, unit="year", every=count) if count > 1 else days
    # The first day of a quarter or a year is in its first month, and the last in its last.
    numbers = set(phrase.month_days or phrase.positions)
    is_edge = numbers in ({1}, {-1}) or (unit == "q" and phrase.month_days and min(numbers) > 0)
    if phrase.months or count > 1 or not is_edge:
        raise Refusal("it is not clear which months are meant", phrase.adding("in March", "3月"))
    size = 3 if unit == "q" else 12
    return replace(days, months=tuple(range(1 if min(numbers) > 0 else size, 13, size)))


def _in_week(phrase: Phrase, days: Days, count: int, unit: str) -> Days:
    has_weekdays = phrase.weekdays or phrase.working
    if phrase.month_days or days.nth_weekdays or (phrase.positions and unit == "d"):
        raise Refusal("a day of the month needs a period in months or years")
    if unit == "w" and not has_weekdays:
        raise Refusal("it does not say on which day", phrase.adding("on Monday", "周一"))
    if unit == "d" and count > 1 and has_weekdays:
        raise Refusal("a period in days cannot have days of the week; count it in weeks")
    if not (has_weekdays or phrase.every or phrase.step or phrase.daypart or _names_part(phrase)):
        raise Refusal("it does not say on which days", phrase.adding("every day", "每天"))
    is_weekly = unit == "w" and (count > 1 or phrase.positions)
    return replace(days, unit="week" if is_weekly else "day", every=count)


def _names_part(phrase: Phrase) -> bool:
    """Say whether a part of the day gives the period, as in `every morning at 9`."""
    return any(set(clock.marks) - {"am", "pm"} for clock in phrase.times)


def _with_exceptions(phrase: Phrase, days: Days, calendar: str | None) -> Days:
    if phrase.except_weekdays:
        if days.unit not in ("day", "week") or days.positions:
            raise Refusal("only a daily or weekly rule can leave out days of the week")
        left = tuple(day for day in days.weekdays or range(7) if day not in phrase.except_weekdays)
        if not left:
            raise Refusal("the exceptions leave no day")
        days = replace(days, weekdays=left)
    if len(days.weekdays) == 7 and days.unit == "day":
        days = replace(days, weekdays=())
    if phrase.without_holidays is not None and not calendar:
        raise Refusal(
            "holidays are not known until the key `calendar` names a country, as with"
            " `pactive config set calendar US --confirm`",
            phrase.without_holidays,
        )
    return days if phrase.without_holidays is None else replace(days, calendar=calendar)


def _listed(phrase: Phrase, days: Days) -> list[int]:
    """Return the minutes of the day of a phrase that lists its times."""
    if phrase.span:
        raise Refusal("a span of hours needs a period", phrase.adding("every hour", "每小时"))
    if phrase.minute is not None:
        raise Refusal("a minute of the hour needs a period in hours")
    if not phrase.times:
        raise hours.no_time(phrase, "days need a time")
    times = hours.times_of(phrase, phrase.times)
    for clock, meant in zip(phrase.times, times, strict=True):
        begins_month = meant.is_either_day and days.month_days == (1,)
        if meant.is_next_day and days != Days("day") and not begins_month:
            raise hours.which_night(phrase, clock, meant)
    return _whole_minutes(phrase, times)


def _stepped(phrase: Phrase, days: Days) -> list[int]:
    """Return the minutes of the day of `every 30 minutes`, within its span or all day."""
    step, seconds = divmod(lengths.seconds_in(phrase.step, "an interval"), 60)
    if seconds or lengths.months_in(phrase.step) or step >= _MINUTES_A_DAY:
        raise Refusal("with days or times, a period is whole minutes and under a day")
    all_day = phrase.adding("from 9:00 to 17:00", "9点到17点")
    if phrase.times or (phrase.daypart and not phrase.span):
        raise Refusal("a period in hours or minutes takes a span, such as 9:00 to 17:00", all_day)
    if phrase.minute is not None and step % 60:
        raise Refusal("a minute of the hour needs a period in hours")
    if not phrase.span:
        if _MINUTES_A_DAY % step:
            raise Refusal("that period does not divide a day, so it needs a span", all_day)
        return list(range(phrase.minute or 0, _MINUTES_A_DAY, step))
    first, last = _whole_minutes(phrase, hours.times_of(phrase, phrase.span))
    if last <= first:
        if days != Days("day"):
            raise Refusal("a span that passes midnight lies on two days, so it must be daily")
        last += _MINUTES_A_DAY
    first += 0 if phrase.minute is None else (phrase.minute - first) % 60
    if first + step > last:
        raise Refusal("the span is shorter than the period")
    return [
        minute % _MINUTES_A_DAY
        for minute in range(first, min(last + 1, first + _MINUTES_A_DAY), step)
    ]


def _whole_minutes(phrase: Phrase, times: list[hours.TimeOfDay]) -> list[int]:
    if any(each.clock.second or each.clock.microsecond for each in times):
        raise Refusal(f"{phrase.text!r} has seconds; give hours and minutes only")
    return [each.minutes for each in times]


def _require_count(phrase: Phrase, days: Days, minutes: list[int]) -> None:
    """Refuse `twice a day` unless two times are given, and the like."""
    if phrase.count is None or (phrase.count == 1 and (phrase.step or not phrase.every)):
        return
    unit = phrase.every[0][1] if phrase.every else None
    per_month = len(phrase.month_days or phrase.positions)
    in_period = {"d": 1, "w": len(days.weekdays), "y": per_month * len(days.months), None: 0}
    if phrase.count != len(minutes) * in_period.get(unit, per_month):
        raise Refusal(
            f"it does not give {phrase.count} times for each period; to end a task, use --times"
        )
