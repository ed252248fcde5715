"""Reads a word that is in no table: it names a time zone, or the phrase is refused."""

import re
from collections.abc import Collection

from pactive_core.model.time.refusals import Refusal
from pactive_core.model.time.zones import iana_name, known_zones, unambiguous_zone

_NAME = (
    r"[a-z]+(?:/[a-z]+(?:[_-][a-z]+)*){1,2}(?:[-+]?\d\d?(?![\d:]))?|[a-z]+(?:\d[a-z]{3}|[-+]?0)?"
)
_PLACE = r"([a-z]+(?: [a-z]+){0,2}?) time(?![a-z])"


def zone_at(text: str, start: int, words: Collection[str]) -> tuple[str, int]:
    """Return the token and the end of the zone that is named at `start`."""
    match = re.match(_NAME, text[start:], re.ASCII | re.IGNORECASE)
    word = match[0] if match else text[start]
    name = iana_name("/".join(map(str.title, word.split("/")))) if match else None
    if name and name == unambiguous_zone(name):
        suffix = " time" if text.startswith(" time", start + len(word)) else ""
        return f"zone:{name}", start + len(word + suffix)

    from pactive_core.model.time.zone_hints import is_a_city, zones_meant_by

    place, known = re.match(_PLACE, text[start:]), known_zones().values()
    if place and (zones := zones_meant_by(place[1], known)):
        word = place[0]
        if len(zones) == 1 and is_a_city(place[1]):
            return f"zone:{zones[0]}", start + len(word)
    else:
        zones = zones_meant_by(word, known) if match else []
    head, tail = text[:start], text[start + len(word) :]
    if zones:
        cause = "names several zones" if len(zones) > 1 else "is not a zone's full name"
        raise Refusal(f"{word!r} {cause}", *(f"{head}{zone}{tail}" for zone in zones))

    from difflib import get_close_matches

    alike = get_close_matches(word, words, n=1, cutoff=0.8)
    # Leaving the word out is not offered, since it may be a "not" or a "before".
    raise Refusal(
        f"{word!r} is not a day, a time, a unit or a zone",
        *(f"{head}{each}{tail}" for each in alike),
    )
