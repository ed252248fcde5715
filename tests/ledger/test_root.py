"""Where the state root is when nothing names it."""

import sys

import pytest
from platformdirs.macos import MacOS
from platformdirs.unix import Unix

from pactive_core.ledger.root import default_path


@pytest.mark.parametrize(("platform", "folders"), [("linux", Unix), ("darwin", MacOS)])
@pytest.mark.parametrize("state_home", [None, "", "relative", "/state", "/state/"])
@pytest.mark.parametrize("home", [None, "", "relative", "/home/a b", "/home/a/"])
def test_it_is_where_platformdirs_puts_it_as_in_the_first_release(
    monkeypatch, platform, folders, state_home, home
):
    monkeypatch.setattr(sys, "platform", platform)
    for name, value in ("XDG_STATE_HOME", state_home), ("HOME", home):
        monkeypatch.delenv(name, raising=False)
        if value is not None:
            monkeypatch.setenv(name, value)

    assert default_path() == folders("pactive").user_state_dir
