"""The machine's time zone, which is asked for once and then kept in the ledger."""

from pactive_core.errors import InvalidValue
from pactive_core.model.walltime import checked_zone, unambiguous_zone


def machine_zone() -> str:
    """UTC, if the machine's zone has no IANA name. Every date is shown with its zone."""
    import tzlocal

    try:
        return checked_zone(unambiguous_zone(tzlocal.get_localzone_name() or "UTC"))
    except (InvalidValue, LookupError, ValueError):
        return "UTC"
