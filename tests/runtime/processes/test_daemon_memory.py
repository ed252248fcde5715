"""What `pactive daemon` keeps in memory. `benchmarks/daemon.py` measures how much that is."""

import re
from functools import cache
from unittest.mock import Mock

import pytest

from pactive_core.runtime import allocator
from support.ledger import events, wait_for


@pytest.mark.slow
def test_a_daemon_that_has_sent_a_run_holds_no_large_module_that_it_does_not_need(
    p, cli, root, tmp_path
):
    cli("assistant", "bind", "default", "--command", "cat", "--confirm")
    p.tasks.schedule("x", "now")
    cli.env["PYTHONPROFILEIMPORTTIME"] = "1"
    with open(tmp_path / "imports", "w") as imports:
        cli.start("daemon", stderr=imports)
    wait_for(lambda: events(root, "outcome"))

    loaded = set(re.findall(r"\| +(\S+)", (tmp_path / "imports").read_text()))
    assert "subprocess" in loaded
    assert not loaded & {"hashlib", "ssl", "filelock", "importlib.metadata", "click"}


def test_a_program_that_has_a_daemon_inside_it_keeps_its_own_heap(monkeypatch):
    libc = Mock()
    monkeypatch.setattr(allocator, "_glibc", cache(lambda: libc))
    allocator.give_back()
    assert not libc.malloc_trim.called
    allocator.use_one_heap()
    allocator.give_back()
    assert libc.malloc_trim.called
