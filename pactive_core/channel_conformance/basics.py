"""What the tests with and without a daemon share."""

import itertools
from bisect import bisect_left
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import TypeVar
from unittest import SkipTest

from pactive_core.channel_rig import ChannelRig
from pactive_core.ledger.posix import wait_until
from pactive_core.runtime.adapters.channel import Channel

T = TypeVar("T")

AWKWARD = "--help $(exit 1) %s {0} \\n \"a\" 'b' <c>&amp;</c>\n部署 مرحبا e\u0301 \U0001f680 end"
BINARY = bytes(range(256)) * 40

_PAUSE_SECONDS = 0.05
_numbers = itertools.count(1)


def unique(word: str) -> str:
    """Return a name that no earlier test has used, since tests may share a service."""
    return f"{word}{next(_numbers):04}"


def channel_class(name: str) -> type[Channel]:
    kind: type[Channel] = entry_points(group="pactive.channels")[name].load()
    return kind


def new_channel(rig: ChannelRig, *, valid: bool = True) -> Channel:
    return channel_class(rig.channel)(rig.options(), rig.env(valid=valid))


def require_chat(rig: ChannelRig) -> None:
    if not channel_class(rig.channel).is_chat:
        raise SkipTest("the channel is no chat")


def longest_fitting(fits: Callable[[str], bool], text: str) -> str:
    """Return the longest start of a text that fits in one message."""
    return text[: bisect_left(range(1, len(text) + 1), True, key=lambda end: not fits(text[:end]))]


def wait(rig: ChannelRig, condition: Callable[[], T | None], what: str) -> T:
    """Return the condition's value, once that is true."""
    found = None

    def is_true() -> object:
        nonlocal found
        return (found := condition())

    wait_until(is_true, rig.patience_seconds, _PAUSE_SECONDS)
    assert found, f"waited in vain for {what}"
    return found


def expect(found: object, wanted: object, what: str) -> None:
    """Assert with a message, since pytest explains nothing outside a test module."""
    assert found == wanted, f"{what}: expected {wanted!r:.500}, found {found!r:.500}"


def expect_no_secret(rig: ChannelRig, content: bytes, where: str) -> None:
    secrets = rig.secrets()
    assert secrets, "the rig names no secret"
    for secret in secrets:
        assert secret.encode() not in content, f"{where} holds the secret {secret}"
