"""Reads a headless binding: its host's home, its keys, and its options that undo a setting."""

import os
import re
from collections.abc import Collection, Iterable, Mapping

from pactive_core import RunSettings

_KEY_VARIABLE = r"\w*_(API_KEY|OAUTH_TOKEN|AUTH_TOKEN|BASE_URL)|AWS_(PROFILE|ACCESS_KEY_ID)"


def home_in(env: Mapping[str, str], folder: str, variable: str, default: str) -> str:
    """Return the home of a host that starts in `folder`. `default` is under the user's own."""
    users = env.get("HOME") or os.path.expanduser("~")
    home = re.sub("^~(?=/|$)", lambda _: users, env.get(variable) or f"~/{default}")
    return os.path.realpath(os.path.join(folder, home))


def keys_in(env: Mapping[str, str], names: str = _KEY_VARIABLE) -> list[str]:
    """Return the keys and addresses of model services that an environment holds."""
    return sorted(f"{name}={env[name]}" for name in env if env[name] and re.fullmatch(names, name))


def options_in(args: Iterable[str]) -> list[str]:
    """Return the names of the options among a host's arguments."""
    return [word.partition("=")[0] for word in args if word.startswith("-")]


def conflict_in(
    options: Iterable[str], settings: RunSettings, model: Collection[str], access: Collection[str]
) -> str | None:
    """Name the first of a host's options that would undo `--model` or `--access`."""
    for option in options:
        if settings.model and option in model:
            return f"the argument {option} conflicts with pactive's --model"
        if settings.access and option in access:
            return f"the argument {option} conflicts with --access {settings.access}"
    return None
