"""A finished ledger, and ways to write one fast."""

from types import SimpleNamespace

import pytest

from pactive_core.ledger import posix, projection
from pactive_core.testing import ManualClock
from support.histories import lines_of, write_rich_history


@pytest.fixture(scope="session")
def rich(tmp_path_factory):
    """A finished history. Tests copy its `lines` and its `mark`, and leave its `root` alone."""
    root, clock = tmp_path_factory.mktemp("rich") / "state", ManualClock()
    sent = write_rich_history(root, clock)
    lines, mark = lines_of(root), (root / "mark").read_bytes()
    return SimpleNamespace(
        root=root, lines=lines, ledger=b"".join(lines), mark=mark, sent=sent, end=clock.now
    )


@pytest.fixture
def unsynced(monkeypatch):
    """For tests that write thousands of times, and lose no power."""
    monkeypatch.setattr(posix, "sync", lambda fd: None)


@pytest.fixture
def eager_snapshots(monkeypatch):
    monkeypatch.setattr(projection, "_LEAST_BYTES_BETWEEN_SNAPSHOTS", 1)
