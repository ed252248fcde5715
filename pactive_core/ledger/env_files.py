"""Notes the ledger's env files in the local folder, so that the mask works without the database."""

from contextlib import suppress

from msgspec import json

from pactive_core.ledger import codec, posix
from pactive_core.ledger.root import Root

_FILE = "env-files"


def noted(root: Root) -> list[str]:
    """Return their paths, as of this machine's last change."""
    with suppress(OSError), open(root.file(_FILE), "rb") as file:
        return codec.decode_or_none(file.read(), list[str]) or []
    return []


def note(root: Root, paths: list[str]) -> None:
    if paths != noted(root):
        posix.write_durably(root, _FILE, json.encode(paths))
