"""The conformance suite on a pane with no plugin, against the stand-in."""

from unicodedata import category

import pytest

from pactive_adapters.herdr.fleet import Fleet
from pactive_core import Pactive
from pactive_core.conformance import Conformance, Rig
from support.ledger import PATIENCE


class PaneRig(Rig):
    shows_answers = stops_turns = False
    patience_seconds = PATIENCE

    def __init__(self, pactive, fake):
        super().__init__(pactive)
        self._fake = fake

    def connect(self):
        self.pactive.tasks.cancel(self.pactive.tasks.schedule("Makes `default`", "1h").id)
        [member] = Fleet(self.pactive).up(host="codex")
        self._pane = member.binding.pane_id

    def answer(self, marker, text):
        self._fake.fail("agent prompt", done=True, then="done")

    def fail(self, marker):
        self._fake.fail("agent prompt", done=True, code="agent_prompt_failed", then="done")

    def stall(self, marker):
        self._fake.set(faults={})

    def release(self):
        self._fake.show(self._pane, "done")

    def received(self, marker):
        return [text for _, text in self._fake.typed() if marker in text]

    def as_received(self, text):
        return "".join(c for c in text if c in "\n\t" or category(c) != "Cc")


class TestPane(Conformance):
    @pytest.fixture
    def rig(self, root, fake):
        return PaneRig(Pactive(root), fake)
