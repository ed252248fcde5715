"""A new host needs no change to the core."""

from importlib import metadata
from zipfile import ZipFile

import pytest

from pactive_core.ledger.root import Root
from pactive_core.runtime.adapters import entry_points

SHOUT = """
from pactive_core import Answer, Target

class Shout(Target):
    def deliver(self, handover):
        return [Answer(handover.prompt.splitlines()[-1].upper() + handover.binding.options["end"])]
"""


@pytest.fixture
def site(cli, tmp_path):
    folder = tmp_path / "site"
    folder.mkdir()
    cli.env["PYTHONPATH"] = str(folder)
    return folder


def install(site, source):
    (site / "shouting.py").write_text(source)
    info = site / "shouting-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: shouting\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[pactive.targets]\nshout = shouting:Shout\n")


@pytest.mark.slow
def test_an_adapter_installed_after_earlier_ticks_is_found_through_its_entry_point(cli, site):
    cli("assistant", "bind", "default", "--command", "tail -n 1", "--confirm")
    task = cli.json("schedule", "hello", "--when", "every 1h")
    assert cli("run", task["id"]).stdout == "hello\n"

    install(site, SHOUT)
    cli("assistant", "bind", "default", "--adapter", "shout", "--option", "end=!", "--confirm")

    assert cli("run", task["id"]).stdout == "HELLO!\n"


def test_an_adapter_that_cannot_be_loaded_is_refused_with_the_cause(cli, site):
    install(site, "import a_missing_dependency")

    refusal = cli("assistant", "bind", "default", "--adapter", "shout", "--confirm", code=2)

    assert "'shout'" in refusal.stderr
    assert "a_missing_dependency" in refusal.stderr


def test_an_unknown_adapter_is_refused_with_the_nearest_name(cli):
    refusal = cli("assistant", "bind", "default", "--adapter", "comand", "--confirm", code=2)

    assert "command" in refusal.stderr


def test_entry_points_are_read_as_importlib_reads_them(tmp_path, monkeypatch):
    info = tmp_path / "site [1]" / "odd.egg-info"
    info.mkdir(parents=True)
    (info / "PKG-INFO").write_text("Name: odd\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[other]\nno = json:load\n\n[odd.group]\n# a = b:c\n  one=json:dumps\r\n"
        "two = json : loads [extra]\n[odd.group.more]\nno = json:load\n"
    )
    monkeypatch.syspath_prepend(info.parent)

    for group in ("odd.group", "pactive.targets"):
        assert entry_points.names(group) == sorted(metadata.entry_points(group=group).names)
    odd = metadata.entry_points(group="odd.group")
    assert len(odd) == 2
    for each in odd:
        assert entry_points.load(Root(tmp_path), "odd.group", each.name) is each.load()


def test_an_adapter_in_an_archive_is_found(tmp_path, monkeypatch):
    with ZipFile(wheel := tmp_path / "odd.whl", "w") as archive:
        archive.writestr("odd-1.dist-info/METADATA", "Name: odd\nVersion: 1\n")
        archive.writestr("odd-1.dist-info/entry_points.txt", "[odd.group]\none = builtins:len\n")
    monkeypatch.syspath_prepend(wheel)
    assert entry_points.load(Root(tmp_path), "odd.group", "one") is len
