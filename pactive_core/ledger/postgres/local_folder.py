"""A machine's folder for one database, which holds the URL, the machine's id and its caches."""

import os
import socket
import sys
from contextlib import suppress
from hashlib import blake2b

from pactive_core.ledger import posix
from pactive_core.ledger.postgres.address import Address
from pactive_core.ledger.root import DATABASES, Root

_SEED, _PASSFILE = "machine", "passfile"


def find(base: Root, address: Address) -> Root:
    """Return the database's folder: `base` itself, or one under it, or else one beside it."""
    url = base.database()
    if url is None and not base.is_named_like_a_databases():
        return Root(base.file(DATABASES, address.key))
    if url and Address(url, is_stored=True).key == address.key:
        return base
    return Root(os.path.join(os.path.dirname(base.path), address.key))


def set_up(root: Root, address: Address) -> str:
    """Make the folder, as far as it is not there, and return this machine's id.

    This is done at once, since a child that is given the folder must find the URL in it.
    """
    if root.database() != address.url:
        parent = os.path.dirname(root.path)
        for folder in (os.path.dirname(parent), parent, root.path):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        os.replace(_draft(root, address.url), root.database_file)
    if not os.path.exists(seed := root.file(_SEED)):
        draft = _draft(root, f"{os.urandom(16).hex()} {socket.gethostname()}")
        with suppress(FileExistsError):
            os.link(draft, seed)  # Of several that start at once, the first wins.
        os.unlink(draft)
        posix.sync_folder(root.path)
        posix.sync_folder(os.path.dirname(root.path))
    return _machine_id(seed)


def usual_passfile(root: Root) -> str:
    """Return this home's passfile. A child or a service with another home gets the first one's."""
    own, noted = os.path.expanduser("~/.pgpass"), root.file(_PASSFILE)
    if not os.path.exists(noted):
        os.replace(_draft(root, own), noted)
    if os.path.exists(own):
        return own
    with open(noted, encoding="utf-8", errors="replace") as file:
        return file.read().removesuffix("\n")


def _draft(root: Root, line: str) -> str:
    path = root.file(f"{os.urandom(5).hex()}.new")
    posix.write_synced(path, [f"{line}\n".encode()])
    posix.give_to_owner_of(root.path, path)
    return path


def _machine_id(path: str) -> str:
    """Mix the random seed with the file's birth and the host, so that a copy gets another id."""
    with open(path, encoding="utf-8", errors="replace") as file:
        seed, _, first_name = file.read().strip().partition(" ")
    # A Mac takes its name from the network that it is on.
    name = first_name if sys.platform == "darwin" else socket.gethostname()
    facts = seed, name, _host_id(), posix.birth_time(path) or os.stat(path).st_ino
    return f"{name}#{blake2b(repr(facts).encode(), digest_size=4).hexdigest()}"


def _host_id() -> bytes:
    if sys.platform == "darwin":
        import ctypes

        found, no_timeout = ctypes.create_string_buffer(16), ctypes.create_string_buffer(16)
        ctypes.CDLL(None).gethostuuid(found, no_timeout)
        return found.raw
    with suppress(OSError), open("/etc/machine-id", "rb") as file:
        return file.read()
    return b""
