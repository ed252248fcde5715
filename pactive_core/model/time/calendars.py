"""Each country's holidays and working days, from the `holidays` package, which loads slowly."""

from datetime import date
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from pactive_core.errors import InvalidValue
from pactive_core.model.text.limits import tidy

if TYPE_CHECKING:
    from holidays import HolidayBase

_DECREED_YEARLY = ("BY", "CN", "HU", "RU", "UZ", "VN")
"""Countries whose government moves days off each year, so that no formula gives them."""


def checked_calendar(text: str) -> str:
    """Return the code of the country, or the part of one, that `text` names: `CN`, `DE-BY`."""
    from holidays.registry import COUNTRIES

    country, _, part = tidy(text).upper().partition("-")
    for name, code, *others in COUNTRIES.values():
        if country.replace(" ", "") in (name.upper(), code, *others):
            parts = {each.upper(): each for each in _country(code).subdivisions}
            if not part or part in parts:
                return f"{code}-{parts[part]}" if part else code
            raise InvalidValue(
                f"{code} has no calendar for {part!r:.80}",
                f"Choose from {', '.join([code, *(f'{code}-{each}' for each in parts.values())])}.",
            )
    raise InvalidValue(
        f"no calendar is known for {text!r:.80}",
        "Give a country's ISO code, such as CN or US, or a region's, such as DE-BY.",
    )


def is_known(calendar: str, year: int) -> bool:
    """Say whether the installed package has the year's calendar."""
    country = _country(calendar)
    if calendar[:2] in _DECREED_YEARLY:
        return year <= max(getattr(country, "special_public_holidays", ()), default=0)
    return country.start_year <= year <= country.end_year


@lru_cache(maxsize=256)
def days_off(calendar: str, year: int, with_weekends: bool) -> frozenset[date]:
    """Return a year's holidays, and if asked, its weekends but for make-up days."""
    country = _country(calendar)
    first, last = date(year, 1, 1).toordinal(), date(year, 12, 31).toordinal()
    days = map(date.fromordinal, range(first, last + 1))
    if not country.start_year <= year <= country.end_year:
        return frozenset(day for day in days if with_weekends and day.weekday() in country.weekend)
    if year < country.end_year:
        country.get(date(year + 1, 1, 1))  # Next year's make-up days may lie in this one.
    off = [day for day in days if not country.is_working_day(day)]
    if with_weekends:
        return frozenset(off)
    if calendar != "CN":
        return frozenset(day for day in off if day in country)
    # China's holidays are declared as whole breaks, but the package leaves out their weekends.
    runs = groupby(enumerate(off), lambda pair: pair[1].toordinal() - pair[0])
    breaks = ([day for _, day in pairs] for _, pairs in runs)
    return frozenset(day for each in breaks if any(map(country.get, each)) for day in each)


def _country(calendar: str) -> "HolidayBase":
    from holidays import country_holidays

    code, _, part = calendar.partition("-")
    return country_holidays(code, subdiv=part or None)
