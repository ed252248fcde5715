"""Tells a person what to write where, if services and agents' tools could not reach a database."""

import os
from contextlib import suppress

from pactive_core.errors import LedgerError
from pactive_core.ledger.storage import Storage


def warnings(storage: Storage) -> list[str]:
    """Return a warning if the database asks for a password that libpq's passfile lacks."""
    with suppress(LedgerError):  # Whatever needs the database reports that it is away.
        if storage.database and not storage.connects_without_password():
            return [_what_to_write(storage.database)]
    return []


def _what_to_write(database: str) -> str:
    from urllib.parse import parse_qsl, unquote, urlsplit

    url = urlsplit(database)
    options = dict(parse_qsl(url.query))
    path = options.get("passfile") or os.path.expanduser("~/.pgpass")
    user, _, place = url.netloc.rpartition("@")
    host, _, port = place.partition(":")  # `hostname` has lower case, and libpq compares exactly.
    fields = (unquote(each) or "*" for each in (host, port, url.path[1:], user))
    line = ":".join(each.replace("\\", "\\\\").replace(":", "\\:") for each in fields)
    return (
        "services and agents' tools cannot connect to the database, since they get no password:"
        f" add the line {line}:PASSWORD to the passfile {path}, and give that file mode 0600"
    )
