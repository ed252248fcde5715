"""The reading path in the architecture page is the path that a prompt really takes."""

import re
import sys
import threading
from pathlib import Path

import pytest

import pactive_core
from pactive_core.model.change import Change
from support.agents import with_recorder

CORE = Path(pactive_core.__file__).parent
PAGE = (Path(__file__).parents[1] / "docs/maintainers/architecture.md").read_text("utf-8")
SECTION = PAGE.partition("## Reading path")[2].partition("\n## ")[0]
PATH = {
    str(CORE / file): re.findall("`(.+?)`", events)
    for file, events in re.findall(r"^\| `(.+?)` \|.+\|(.+)\|$", SECTION, re.M)
}


@pytest.fixture
def trace(root, clock):
    """The files that a schedule and a tick enter, each with the events that it decides on."""
    p, _ = with_recorder(root, clock)
    entered = {}

    def note(frame, kind, result):
        entered.setdefault(frame.f_code.co_filename, [])
        if kind == "return" and frame.f_code is Change._add.__code__:
            while frame.f_code.co_filename == Change._add.__code__.co_filename:
                frame = frame.f_back
            entered[frame.f_code.co_filename].append(result.type)

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        p.tasks.schedule("Is the build green?", "now")
        p.tick()
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    return entered


def test_each_file_on_the_path_is_entered_and_records_what_the_page_says(trace):
    assert {file: trace.get(file) for file in PATH} == PATH


def test_no_event_is_recorded_off_the_path(trace):
    assert {file for file, events in trace.items() if events} <= PATH.keys()


def test_the_path_is_as_short_as_the_page_says():
    assert "under 4,500 lines" in SECTION
    assert sum(len(Path(file).read_bytes().splitlines()) for file in PATH) < 4500


def test_each_file_that_the_page_names_exists():
    named = re.findall(r"`((?:model|runtime|ledger|features)/[\w/.]*)`", PAGE)
    assert named
    assert [name for name in named if not (CORE / name).exists()] == []
