"""The literal types have the words of the tables that they stand for, and mypy checks them."""

import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from pactive_core import (
    ConfigKey,
    EndReason,
    FindingReason,
    GuardReason,
    LedgerError,
    Reason,
    Status,
)
from pactive_core.model.config import KEYS
from pactive_core.model.runs.guards import GUARDS

PAGE = (Path(__file__).parents[1] / "docs/reference/reasons.md").read_text("utf-8")
PROGRAM = """
from pactive_core import Pactive, events

p = Pactive("state")
p.config.set("policy.reach", "own", confirm=True)
p.runs.list(status=["ok", "in-flight"])
print(p.why("x").reason == "quiet-hours", p.runs.get("x").reason == "exit-3")
for event in p.ledger.events():
    if isinstance(event, events.Outcome):
        print(event.status == "stale")
        print(event.status == "okay")  # wrong
p.config.get("policy.hourlylimit")  # wrong
p.runs.list(status="done")  # wrong
print(p.why("x").reason == "quiet")  # wrong
print(p.status().findings[0].reason == "stuck")  # wrong
if delivery := p.outbox.take():
    print(delivery.source == "timer")  # wrong
"""


def listed(header, column=0):
    """The words in one column of the page's table that has this header."""
    rows = PAGE.partition(f"\n| {header} |")[2].partition("\n\n")[0].splitlines()[2:]
    assert rows
    return {word for row in rows for word in re.findall("`(.+?)`", row.split("|")[column + 1])}


def test_the_config_keys_and_the_guards_are_those_of_their_tables():
    assert {*get_args(ConfigKey)} == KEYS.keys()
    assert {*get_args(GuardReason)} == {guard.reason for guard in GUARDS}


def test_the_statuses_and_reasons_are_those_of_the_manual():
    of_idleness = {"disabled", "epoch-spent", "no-turn-yet", "too-soon"}
    assert {*get_args(Status)} == listed("Status | Meaning")
    assert {*get_args(Reason)} == listed("Reason") | {*get_args(GuardReason)} | of_idleness
    assert {*get_args(EndReason)} >= listed("Status | Reason", 1) - {*get_args(Reason)}
    assert {*get_args(FindingReason)} >= listed("FAIL") | listed("WARN") | listed("NOTE")


def test_each_fault_of_the_ledger_is_a_findings_reason():
    codes = {kind.code for kind in (LedgerError, *LedgerError.__subclasses__())}
    assert {code.replace("_", "-") for code in codes} <= {*get_args(FindingReason)}


@pytest.mark.slow
def test_mypy_refuses_each_wrong_word_and_no_right_one(tmp_path):
    pytest.importorskip("mypy")
    (file := tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={tmp_path}", file]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)

    wrong = [at for at, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")]
    assert [*map(int, re.findall(r"\.py:(\d+): error", done.stdout))] == wrong, done.stdout
