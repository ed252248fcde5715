"""Reads and changes a headless binding's command: its keys and its options."""

import re
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from pactive_core import StoredCommand

_KEY_VARIABLE = (
    r"\w*_(API_KEY|OAUTH_TOKEN|AUTH_TOKEN|BASE_URL)|CODEX_ACCESS_TOKEN|AWS_(PROFILE|ACCESS_KEY_ID)"
)


def keys_in(env: Mapping[str, str], names: str = _KEY_VARIABLE) -> list[str]:
    """Return the keys and addresses of model services that an environment holds."""
    return sorted(f"{name}={env[name]}" for name in env if env[name] and re.fullmatch(names, name))


def with_args(stored: StoredCommand, *ours: str) -> StoredCommand:
    """Return the command with these arguments before its own."""
    return replace(stored, argv=(stored.argv[0], *ours, *stored.argv[1:]))


def first_option(stored: StoredCommand, options: Collection[str]) -> str | None:
    """Return the first of these options that the command has."""
    return next((option for option, _ in _matched(stored, options) if option), None)


def only(stored: StoredCommand, options: Collection[str]) -> StoredCommand:
    """Return the command with no arguments but these options and their values."""
    kept = (word for option, word in _matched(stored, options) if option)
    return replace(stored, argv=(stored.argv[0], *kept))


def without(stored: StoredCommand, options: Collection[str]) -> StoredCommand:
    """Return the command without these options and their values."""
    kept = (word for option, word in _matched(stored, options) if not option)
    return replace(stored, argv=(stored.argv[0], *kept))


def _matched(stored: StoredCommand, options: Collection[str]) -> Iterator[tuple[str | None, str]]:
    """Yield each argument, after the one of `options` that it is or is a value of, if any."""
    option = None
    for word in stored.argv[1:]:
        if re.match(r"-[-a-zA-Z]", word):
            names = word.partition("=")[0], word[:2]  # A short option's value may follow at once.
            option = next((name for name in names if name in options), None)
        yield option, word
