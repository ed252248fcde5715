"""The machine's time zone, which is asked for once and then kept in the ledger."""

from pactive_core.errors import InvalidValue
from pactive_core.model.time.zones import checked_zone, unambiguous_zone


def machine_zone() -> str:
    """The zone's IANA name, or UTC if it has none. `status` warns if that is not its time."""
    import tzlocal

    try:
        return checked_zone(unambiguous_zone(tzlocal.get_localzone_name() or "UTC"))
    except (InvalidValue, LookupError, ValueError):
        return "UTC"
