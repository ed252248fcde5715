"""Suggests time zones to someone who gave an offset, an abbreviation or a city."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta
from difflib import get_close_matches
from zoneinfo import ZoneInfo

_POPULOUS = """
    America/New_York America/Chicago America/Denver America/Phoenix America/Los_Angeles
    America/Anchorage Pacific/Honolulu America/Halifax America/St_Johns America/Mexico_City
    America/Panama America/Bogota America/Sao_Paulo America/Argentina/Buenos_Aires
    Europe/London Europe/Dublin Europe/Lisbon Europe/Berlin Europe/Athens Europe/Istanbul
    Europe/Moscow Africa/Lagos Africa/Johannesburg Africa/Nairobi Asia/Jerusalem Asia/Tehran
    Asia/Dubai Asia/Kabul Asia/Karachi Asia/Kolkata Asia/Kathmandu Asia/Dhaka Asia/Yangon
    Asia/Bangkok Asia/Jakarta Asia/Shanghai Asia/Hong_Kong Asia/Singapore Asia/Manila Asia/Tokyo
    Asia/Seoul Australia/Perth Australia/Adelaide Australia/Brisbane Australia/Sydney
    Pacific/Auckland
"""
_UNLISTED = {
    "America/New_York": "et eastern",
    "America/Chicago": "ct central",
    "America/Denver": "mt mountain",
    "America/Los_Angeles": "pt pacific sanfrancisco seattle",
    "Asia/Kolkata": "india delhi newdelhi mumbai bangalore bengaluru",
    "Asia/Shanghai": "china beijing shenzhen",
    "Asia/Singapore": "sgt",
}
"""Common names that the IANA database does not have."""
_SEASONS = datetime(2026, 1, 15), datetime(2026, 7, 15)
_OFFSET = r"(?i)(?:utc?|gmt)? ?([-+−]) ?(\d\d?)(?::?([0-5]\d))?"


def question_about(text: str, known: Collection[str]) -> str:
    """Ask which zone was meant, and name those that the text can stand for."""
    if offset := re.fullmatch(_OFFSET, text):
        sign = 1 if offset[1] == "+" else -1
        return _about_offset(sign * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    return _did_you_mean(zones_meant_by(text, known))


def zones_meant_by(text: str, known: Collection[str]) -> list[str]:
    """Return the zones that an abbreviation, a city or a mistyped name can stand for."""
    word = _last_word(text)
    return (
        [zone for zone, words in _UNLISTED.items() if word in words.split()]
        or [
            zone
            for zone in _POPULOUS.split()
            if word.upper() in map(ZoneInfo(zone).tzname, _SEASONS) or _last_word(zone) == word
        ]
        or sorted(zone for zone in known if _last_word(zone) == word and "GMT" not in zone)
        or _one_slip_from(text, known)
    )


def is_a_city(text: str) -> bool:
    """Say whether a zone's common name is that of a place, and so no abbreviation or region."""
    return len(text) > 4 and text not in ("eastern", "central", "mountain", "pacific")


def _one_slip_from(text: str, known: Collection[str]) -> list[str]:
    """Find a city with one letter mistyped. Any less alike is another: Beijing is not Beirut."""
    cities = [zone for zone in known if re.fullmatch(r"\D+/\D{5,}", zone)]
    return get_close_matches(text[:100], cities, cutoff=0.92)


def _about_offset(offset: timedelta) -> str:
    zones = [z for z in _POPULOUS.split() if offset in map(ZoneInfo(z).utcoffset, _SEASONS)]
    question = f"An offset does not tell whether clocks change in summer. {_did_you_mean(zones)}"
    hours, rest = divmod(offset, timedelta(hours=1))
    if rest or not -12 <= hours <= 14:
        return question
    if not hours:
        return f"{question} That offset all year is 'UTC'."
    return f"{question} That offset all year is 'Etc/GMT{-hours:+}', with the sign reversed."


def _did_you_mean(zones: list[str]) -> str:
    if not zones:
        return "Give an IANA name, such as Europe/Berlin or Asia/Shanghai."
    return f"Did you mean {' or '.join(map(repr, zones))}?"


def _last_word(name: str) -> str:
    return re.sub(r"[ _-]|\btime$", "", name.rpartition("/")[2].lower())
