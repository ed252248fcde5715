"""A machine's folder for one ledger in a database: how it is found, and what it remembers.

The folder is named for the first URL that led to it. Any other URL that provably leads to the same
ledger gets a link to it, so that all of a machine's processes share their id and their locks.
"""

import os
import shutil
from contextlib import closing, suppress

from pactive_core.errors import LedgerError, LedgerUnreachable
from pactive_core.ledger import posix
from pactive_core.ledger.postgres import local_files
from pactive_core.ledger.postgres.address import Address
from pactive_core.ledger.postgres.connection import Connection, Location
from pactive_core.ledger.postgres.identity import LAST_SEND
from pactive_core.ledger.root import DATABASES, Root
from pactive_core.model.text.limits import shell_word

_LOCATION, _PASSFILE = "location", "passfile"


def set_up(base: Root, address: Address) -> Root:
    """Return the folder, which is `base` itself, or one under it, or else one beside it.

    It is made at once, since a child that is given the folder must find the URL in it.
    """
    is_local_folder = base.database() or base.is_named_like_a_databases()
    parent = os.path.dirname(base.path) if is_local_folder else base.file(DATABASES)
    path = base.path if _has_url(base, address) else os.path.join(parent, address.key)
    shared = None if _has_url(Root(path), address) else _find(path, address)
    if shared and not _has_url(shared, address):
        return shared
    root = shared or Root(path)
    if root.database() != address.url:
        for folder in (os.path.dirname(parent), parent, root.path):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        posix.replace_file(root.database_file, f"{address.url}\n".encode())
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
        posix.replace_file(noted, f"{own}\n".encode())
    if os.path.exists(own):
        return own
    with open(noted, encoding="utf-8", errors="replace") as file:
        return file.read().removesuffix("\n")


def _has_url(root: Root, address: Address) -> bool:
    url = root.database()
    return bool(url) and Address(url or "", is_stored=True).key == address.key


def _find(path: str, address: Address) -> Root | None:
    """Return the folder that another URL of the ledger has made, if any, and link `path` to it.

    Services and agents connect by a folder's URL, so only a person gives it another.
    """
    is_known = bool(Root(path).database())
    folders = [Root(path)] if is_known else _used_folders(os.path.dirname(path))
    if not folders:
        return None
    if moved := [root for root in folders if _has_url(root, address)]:
        return _link(path, moved[0])
    try:
        ours = Connection(address)
    except LedgerError:
        if is_known and os.path.islink(path):
            return folders[0]
        raise  # A new folder would make this another machine for good.
    with closing(ours):
        here = Location(ours.place, ours.schema)
        related = [root for root in folders if is_known or here.continues(last_location(root))]
        if same := _proved_same(related, ours, address):
            return _link(path, same)
    if is_known and not os.path.islink(path):
        moved_to = f"its folder has moved to {folders[0].database()}, which is another database"
        raise _in_doubt(address, {folders[0]: LedgerError(moved_to)})
    if related:
        _branch_off(path, related[0])
    return None


def _proved_same(folders: list[Root], ours: Connection, address: Address) -> Root | None:
    """Return the folder whose URL leads to our database. Raise if one may, but cannot be asked."""
    doubts: dict[Root, LedgerError] = {}
    for root in folders:
        try:
            if _leads_to(root, ours, address):
                return root
        except LedgerError as error:
            doubts[root] = error
    if doubts:
        raise _in_doubt(address, doubts)
    return None


def _used_folders(parent: str) -> list[Root]:
    with suppress(FileNotFoundError), os.scandir(parent) as entries:
        folders = sorted(each.path for each in entries if each.is_dir(follow_symlinks=False))
        return [root for root in map(Root, folders) if root.database() and last_location(root)]
    return []


def _leads_to(root: Root, ours: Connection, address: Address) -> bool:
    """Whether the folder's URL leads to the database of `ours`, which `address` has opened.

    A copy of a server's files has all of its ids, but does not see its locks.
    """
    stored = Address(root.database() or "", is_stored=True)
    stored.usual_passfile = usual_passfile(root)
    stored.borrow_secrets(address)
    key = int.from_bytes(os.urandom(8)) >> 1
    with closing(Connection(stored)) as theirs:
        ours.run(("SELECT pg_try_advisory_lock($1::bigint)", key))
        [[(is_free,)]] = theirs.run(("SELECT pg_try_advisory_xact_lock($1::bigint)", key))
        ours.run(("SELECT pg_advisory_unlock($1::bigint)", key))  # Raises if the lock was lost.
    return not is_free


def _link(path: str, root: Root) -> Root:
    with suppress(FileExistsError):
        os.symlink(os.path.basename(root.path), path)
    return root


def _branch_off(path: str, original: Root) -> None:
    """Make a clone's folder. The machine's last send goes along, since the clone may lack it."""
    with suppress(FileNotFoundError):
        if os.path.islink(path):
            os.unlink(path)
    with suppress(FileExistsError, FileNotFoundError):
        os.mkdir(path, 0o700)
        shutil.copy(original.file(LAST_SEND), path)


def _in_doubt(address: Address, doubts: dict[Root, LedgerError]) -> LedgerError:
    """Return the error for a URL that may be a ledger's new place, or a copy's."""
    reasons = "; ".join(error.cause for error in doubts.values())
    moves = (
        f"If the ledger of {root.database()} has moved there, as after a failover, run"
        f" `echo {shell_word(address.url)} >{shell_word(root.database_file)}`."
        for root in doubts
    )
    may_pass = all(isinstance(error, LedgerUnreachable) for error in doubts.values())
    return (LedgerUnreachable if may_pass else LedgerError)(
        f"{address.url} may be a copy of the ledger that this machine uses: {reasons}",
        " ".join([*moves, "If it is a copy, open it with another PACTIVE_STATE_DIR."]),
    )
