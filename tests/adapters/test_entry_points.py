"""A new host needs no change to the core."""

import pytest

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
