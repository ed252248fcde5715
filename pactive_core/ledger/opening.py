"""Chooses the storage that a `Pactive`'s arguments and the environment name."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from pactive_core.errors import InvalidValue, LedgerError, LedgerGone
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.ledger.root import DATABASE_URL, Root
from pactive_core.ledger.storage import Storage

if TYPE_CHECKING:
    from pactive_core.ledger.postgres.address import Address


def open_storage(
    state_dir: str | os.PathLike[str] | None = None,
    database: str | None = None,
    *,
    has_own_clock: bool = False,
) -> Storage:
    """Return the storage for `database`, else `$PACTIVE_DATABASE_URL`, else the folder's own.

    A folder that the caller or a parent pactive has named goes before the variable, which then
    only supplies the password, if the folder is that database's.
    """
    if os.fspath(state_dir or "").startswith(("postgresql:/", "postgres:/")):
        raise InvalidValue("a database's URL is no folder", "Give it as `database=`.")
    root = Root(state_dir)
    variable, stored = os.environ.get(DATABASE_URL) or None, None
    if database is None and not (state_dir or root.had_ledger):
        database = variable
    if database is None:
        database = stored = _stored_url(root)
    if has_own_clock and database is not None:
        raise InvalidValue("a database has its own clock, so it takes no clock of yours")
    if has_own_clock and not state_dir:
        raise InvalidValue(
            "a clock of your own needs a state_dir of its own, as a state root has one clock"
        )
    if database is None:
        return FileStorage(root)
    return _open_database(root, address_of(database, is_stored=bool(stored)), stored and variable)


def _stored_url(root: Root) -> str | None:
    try:
        url = root.database()
    except OSError:
        return None  # The first read of the folder names the fault.
    if url is None and root.is_named_like_a_databases():
        raise LedgerGone(
            f"{root.path} was the local folder of a database, and is gone",
            f"Set {DATABASE_URL} in place of PACTIVE_STATE_DIR, which makes it again.",
        )
    return url


def address_of(url: str, *, is_stored: bool = False) -> "Address":
    """Parse a database's URL, which loads psycopg."""
    try:
        from pactive_core.ledger.postgres.address import Address
    except ImportError as error:
        raise LedgerError(
            f"a database needs the extra pactive[postgres], which cannot be loaded: {error}",
            "Install it with: pip install 'pactive[postgres]'",
        ) from None
    return Address(url, is_stored=is_stored)


def _open_database(root: Root, address: "Address", variable: str | None) -> Storage:
    """Open the database. If the URL in `variable` names the same one, use its password."""
    from pactive_core.ledger.postgres.postgres_storage import PostgresStorage

    with suppress(InvalidValue):
        if variable and (with_password := address_of(variable)).key == address.key:
            address = with_password
    return PostgresStorage(root, address)
