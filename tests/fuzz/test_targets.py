"""Each fuzz target for a moment, with the same inputs every time."""

import importlib
from random import Random

import pytest

from fuzz import INPUTS_IN_A_TEST
from pactive_core.ledger import posix

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _no_syncing(monkeypatch):
    """Each input gets a state root of its own, and none has to survive a power loss."""
    monkeypatch.setattr(posix, "sync", lambda fd: None)


@pytest.mark.parametrize(("name", "count"), INPUTS_IN_A_TEST.items())
def test_a_parser_keeps_its_promises_on_spoiled_input(name, count, tmp_path):
    target, random = importlib.import_module(f"fuzz.{name}"), Random(0)
    seeds = target.seeds()
    for number in range(count):
        data = seeds[number % len(seeds)]
        for _ in range(0 if number < len(seeds) else random.choice((1, 1, 2, 3))):
            data = target.vary(data, random)
        (folder := tmp_path / str(number)).mkdir()
        try:
            target.check(data, folder)
        except Exception as error:
            error.add_note(f"The input: {data!r}")
            raise
