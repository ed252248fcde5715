"""Every version opens the ledgers that earlier ones wrote, and finds the same in them."""

import json
import shutil
from typing import get_args

import pytest

from faults.kept import Obliging, all_kept, known_part, opened, shown_by
from pactive_core.features.wiring import SCHEMA
from pactive_core.testing import ManualClock
from support.histories import as_original


@pytest.mark.parametrize("kept", all_kept(), ids=lambda kept: kept.folder.name)
def test_a_kept_ledger_is_sound_and_shows_what_it_did(kept, root):
    p = opened(as_original(shutil.copytree(kept.folder, root)), ManualClock(kept.end), Obliging())

    assert p.ledger.verify().findings == ()
    assert known_part(shown_by(p), kept.shown) == kept.shown


def test_the_newest_kept_ledger_has_every_type_of_event():
    used = {json.loads(line)["type"] for line in all_kept()[-1].lines}

    missing = {kind.__struct_config__.tag for kind in get_args(SCHEMA.events)} - used

    assert not missing, "see faults/keeping.py"
