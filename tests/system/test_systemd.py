"""systemd's own reading of the unit. Nothing is started."""

import os
import subprocess
import sys

import pytest

from pactive_core import Pactive
from support.cli import PACTIVE
from support.ledger import PATIENCE


def verify(folder, text):
    (folder / "run").mkdir(mode=0o700)
    (unit := folder / "pactive.service").write_text(text, encoding="utf-8")
    env = os.environ | {"XDG_RUNTIME_DIR": str(folder / "run")}
    command = ["systemd-analyze", "--user", "verify", str(unit)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
    # It only warns of a line that it ignores.
    return done.returncode, [line for line in done.stderr.splitlines() if unit.name in line]


@pytest.mark.parametrize(
    "name",
    ["plain", "a space", "100%z %h", "it's", 'a "b"', "$HOME ${X}", "状态\u3000目录", "*; #"],
)
def test_systemd_accepts_the_unit_without_a_warning(tmp_path, monkeypatch, name):
    (folder := tmp_path / name).mkdir()
    (folder / "pactive").symlink_to(PACTIVE)
    monkeypatch.setattr(sys, "executable", str(folder / "python"))

    text = Pactive(folder / "state").service.show("systemd", ensure_fleet=True).text

    assert verify(tmp_path, text) == (0, [])


def test_systemd_would_have_refused_a_unit_whose_program_is_missing(p, tmp_path):
    text = p.service.show("systemd").text.replace(PACTIVE, f"{PACTIVE}-gone")
    code, [complaint] = verify(tmp_path, text)
    assert (code, "not executable" in complaint) == (1, True)
