"""An artifact's content: a stored file that every machine can read, and its local copy."""

import os

from pactive_core.errors import NotFound
from pactive_core.ledger import posix
from pactive_core.ledger.reader import random_text
from pactive_core.ledger.storage import unreadable
from pactive_core.ledger.store import Store


def name_of(sha256: str) -> str:
    return f"artifacts/{os.path.basename(sha256)}"


def read(store: Store, sha256: str) -> bytes:
    """Return the stored content, or raise `NotFound`."""
    try:
        content = store.storage.read_file(name_of(sha256))
    except OSError as error:
        raise unreadable(store.storage, error) from error
    if content is None:
        raise NotFound(f"{local_path(store, sha256)} was erased, or left out of a copy")
    return content


def local_path(store: Store, sha256: str) -> str:
    """Return the stored file itself, or for a database its copy, which goes with the caches."""
    return store.root.file("cache" if store.storage.database else "", name_of(sha256))


def keep_local_copy(store: Store, sha256: str, content: bytes) -> None:
    """Write a database's local copy. It gets its name only once it is whole."""
    if store.storage.database:
        draft = f"cache/{name_of(random_text(10))}.new"
        with store.writing():
            store.root.folder("cache")
            posix.write_durably(store.root, draft, content)
            os.replace(store.root.file(draft), local_path(store, sha256))
