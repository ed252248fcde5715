"""The two kinds of frozen struct: what the ledger stores, and what callers are given."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

Instant = Annotated[datetime, Meta(tz=True)]


class Record(
    Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """Stored in the ledger. An unknown key is refused, since skipping it could lose a limit."""


class View(Struct, frozen=True, rename="camel", gc=False):
    """Given to callers. Its JSON always has every key."""
