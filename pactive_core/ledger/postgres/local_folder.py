"""A machine's folder for one ledger in a database: how it is found, and what it remembers.

The folder is named for the first URL that led to it. Any other URL of the same ledger gets a
link to it, so that all of a machine's processes share their id and their locks.
"""

import os
from contextlib import closing, suppress

from pactive_core.errors import LedgerError, PactiveError
from pactive_core.ledger.postgres import local_files
from pactive_core.ledger.postgres.address import Address
from pactive_core.ledger.postgres.connection import Connection, Location
from pactive_core.ledger.root import DATABASES, Root

_LOCATION, _PASSFILE = "location", "passfile"


def set_up(base: Root, address: Address) -> Root:
    """Return the folder, which is `base` itself, or one under it, or else one beside it.

    It is made at once, since a child that is given the folder must find the URL in it.
    """
    is_local_folder = base.database() or base.is_named_like_a_databases()
    parent = os.path.dirname(base.path) if is_local_folder else base.file(DATABASES)
    path = base.path if _has_url(base, address) else os.path.join(parent, address.key)
    if not _has_url(Root(path), address) and (shared := _share(path, address)):
        return shared
    root = Root(path)
    if root.database() != address.url:
        for folder in (os.path.dirname(parent), parent, root.path):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        local_files.replace(root.database_file, address.url)
    return root


def location_file(root: Root) -> str:
    return root.file(local_files.IDENTITY, _LOCATION)


def last_location(root: Root) -> Location | None:
    """Return where the folder's ledger was when this machine last saw it."""
    return local_files.read(location_file(root), Location)


def note_location(root: Root, location: Location) -> None:
    with suppress(OSError):  # This may follow a commit, and the next process tries again.
        local_files.write(location_file(root), location)


def usual_passfile(root: Root) -> str:
    """Return this home's passfile. A child or a service with another home gets the first one's."""
    own, noted = os.path.expanduser("~/.pgpass"), root.file(_PASSFILE)
    if not os.path.exists(noted):
        local_files.replace(noted, own)
    if os.path.exists(own):
        return own
    with open(noted, encoding="utf-8", errors="replace") as file:
        return file.read().removesuffix("\n")


def _has_url(root: Root, address: Address) -> bool:
    url = root.database()
    return bool(url) and Address(url or "", is_stored=True).key == address.key


def _share(path: str, address: Address) -> Root | None:
    """Link `path` to the ledger's folder, if it has one. Return that if it is to keep its URL.

    Services connect by that URL, so another takes its place only once it has stopped working.
    """
    is_known = bool(Root(path).database())
    folders = [Root(path)] if is_known else _used_folders(os.path.dirname(path))
    if not folders:
        return None
    try:
        ours = _locate(address)
    except LedgerError:
        if is_known:
            return folders[0]
        raise  # A new folder would make this another machine for good.
    for root in folders:
        if not (is_known or ours.continues(last_location(root))):
            continue
        theirs = _locate_by_folder(root)
        if theirs and theirs.place != ours.place:  # Both are in use, so one is a clone.
            if os.path.islink(path):
                os.unlink(path)
            continue
        with suppress(FileExistsError):
            os.symlink(os.path.basename(root.path), path)
        return root if theirs else None
    return None


def _used_folders(parent: str) -> list[Root]:
    with suppress(FileNotFoundError), os.scandir(parent) as entries:
        folders = sorted(each.path for each in entries if each.is_dir(follow_symlinks=False))
        return [root for root in map(Root, folders) if root.database() and last_location(root)]
    return []


def _locate(address: Address, *, with_secrets: bool = True) -> Location:
    with closing(Connection(address, with_secrets=with_secrets)) as connection:
        return Location(connection.place, connection.schema)


def _locate_by_folder(root: Root) -> Location | None:
    """Return where the folder's own URL leads a service, if anywhere."""
    with suppress(PactiveError):
        address = Address(root.database() or "", is_stored=True)
        address.usual_passfile = usual_passfile(root)
        return _locate(address, with_secrets=False)
    return None
