"""Tells a person what to write where, if services and agents' tools could not reach a database."""

import os
from contextlib import suppress

from pactive_core.errors import LedgerError
from pactive_core.ledger.opening import address_of
from pactive_core.ledger.storage import Storage


def warnings(storage: Storage) -> list[str]:
    """Return a warning if the database asks for a password that libpq's passfile lacks."""
    with suppress(LedgerError):  # Whatever needs the database reports that it is away.
        if storage.database and not storage.connects_without_password():
            return [_what_to_write(storage.database)]
    return []


def _what_to_write(database: str) -> str:
    address = address_of(database, is_stored=True)
    path = address.parameters().get("passfile") or os.path.expanduser("~/.pgpass")
    return (
        "services and agents' tools cannot connect to the database, since they get no password:"
        f" add the line {address.passfile_line()} to the passfile {path}, and give that file"
        " mode 0600"
    )
