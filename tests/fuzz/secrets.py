"""An env file, the mask that learns from it, and the erasure of its values."""

import json

from fuzz.varying import vary_bytes
from pactive_core import InvalidValue
from pactive_core.admin.erase.text import Text
from pactive_core.ledger.known_secrets import KnownSecrets, env_entries
from pactive_core.model.records import ERASED
from pactive_core.model.text.secrets import secrets_in

WORDS = ["\r", "\r\n", "\\n", "\\r", "\\\\", "export ", " #", "\ufeff", "=", "$HOME", "\t", "\xa0"]


def seeds():
    return [
        b"# The bot\nexport BOT_TOKEN=hN4dK8sQ1zVb6TfY3jWc9Lx\nDB_PASS='Zq7\"vR2 kX9-tW4' # old\n",
        b'URL=postgres://ann:Zq7vR2kX9@db/x\nSIGNING_SECRET="hN4dK8sQ\n1zVb6TfY\\t3jWc"\n',
    ]


def vary(data, random):
    return vary_bytes(data, random, WORDS)


def check(data, folder):
    (file := folder / "env").write_bytes(data[:1000])
    mask = KnownSecrets(lambda: [str(file)]).mask()
    try:
        given = {entry.name: entry.value for entry in env_entries(str(file))}
    except InvalidValue:
        return
    for secret in secrets_in(given):
        printed = f"(\n{secret}\n)\n"
        assert _is_hidden(secret, mask(printed)), "a command has a secret that the mask lacks"
        for end in (at + 1 for at, each in enumerate(printed) if each == "\n"):
            first = mask.settled(printed[:end])
            assert _is_hidden(secret, mask(first) + mask(printed[len(first) :]))
    for value in given.values():
        _check_erasure(value)


def _is_hidden(secret, masked):
    """A short secret may by chance be a part of the name that stands for it."""
    return secret not in masked or masked.startswith("(\n[")


def _check_erasure(value):
    try:
        text = Text(value)
    except InvalidValue:
        return
    for spelled in (text.plain, json.dumps(text.plain)[1:-1], "\n| ".join(text.plain.split("\n"))):
        stored = f"\1{spelled}\1"
        line = json.dumps(stored, ensure_ascii=False).encode()
        assert any(needle in line for needle in text.needles), "its line would be passed over"
        assert text.is_in_file(stored.encode())
        assert ERASED in (left := text.erased_from(stored))
        assert text.plain not in left
