"""Reads amounts of tokens and of money, as people type them."""

import re
from decimal import Decimal

from pactive_core.errors import InvalidValue
from pactive_core.model.text.limits import tidy

# A comma only ever groups three digits, so that `1,5` is refused and not read as 15.
_AMOUNT = r"(?i)([1-9]\d{0,2}(?:,\d{3}){1,4}(?:\.\d+)?|\d+(?:_\d{3})*(?:\.\d+)?|\.\d+) ?([km]?)"
_FACTORS = {"": 1, "k": 1000, "m": 1_000_000}
_MOST = 10**12


def tokens(given: object, what: str) -> int:
    """Read a number of tokens, such as `200k`, `1.5M` or `2,000`."""
    amount = _amount(given, r"(?i) ?tokens?$")
    if amount is None or amount % 1:
        raise InvalidValue(
            f"{what} takes a whole number above 0, such as 200k or 1.5M, not {given!r:.80}"
        )
    return int(amount)


def dollars(given: object, what: str) -> float:
    """Read an amount of US dollars, such as `2`, `$2` or `0.50 USD`."""
    amount = _amount(given, r"(?i)^(US)?\$ ?|^USD ?| ?(\$|USD)$")
    if amount is None:
        raise InvalidValue(
            f"{what} takes US dollars above 0, such as 2 or 0.50, not {given!r:.80}",
            "A shell takes $2 for a variable, so leave out the $ or put it in single quotes.",
        )
    return float(amount)


def _amount(given: object, unit: str) -> Decimal | None:
    """Return a positive amount without its unit, or None if it is not one."""
    text = format(Decimal(str(given)), "f") if isinstance(given, float) else str(given)
    found = len(text) <= 40 and re.fullmatch(_AMOUNT, re.sub(unit, "", tidy(text), count=1))
    if not found:
        return None
    amount = Decimal(found[1].replace(",", "")) * _FACTORS[found[2].lower()]
    return amount if 0 < amount <= _MOST else None
