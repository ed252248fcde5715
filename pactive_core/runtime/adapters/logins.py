"""Turns a target's credentials into the id of its login."""

import os

from pactive_core.ledger import posix
from pactive_core.ledger.reader import random_text
from pactive_core.ledger.root import Root
from pactive_core.model.events.assistants import Binding
from pactive_core.runtime.adapters.target import Target

KEY_FILE = "login-key"
"""The digests are keyed with this, so that a ledger lets no one test a guess at a password."""


def login_id(root: Root, target: Target, binding: Binding, *, may_write: bool) -> str | None:
    """Return the id of the binding's login: empty with no credentials, and None with no key."""
    if not (credentials := list(target.credentials(binding))):
        return ""
    if (key := _key(root, may_write)) is None:
        return None
    try:
        from _blake2 import blake2s  # The same function, without the 4 MiB of hashlib's OpenSSL.
    except ImportError:
        from hashlib import blake2s

    digest = blake2s(ascii(credentials).encode(), digest_size=6, key=key[:32])
    return f"{binding.adapter}:{digest.hexdigest()}"


def _key(root: Root, may_write: bool) -> bytes | None:
    path = root.file(KEY_FILE)
    try:
        if may_write and not os.path.exists(path):
            posix.create_once(path, random_text(32).encode())
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None
