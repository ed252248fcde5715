"""A machine keeps its id where that is sure, and is told how to get it back where it is not."""

import re
import shutil
import subprocess

import pytest

from pactive_core import Pactive
from pactive_core.ledger.opening import open_storage
from pactive_core.ledger.postgres import machine_id
from support.agents import lift_limits
from support.turns import bind_shell, lines

pytestmark = pytest.mark.slow


@pytest.fixture
def host(monkeypatch):
    """Sets what the system says of itself."""

    def become(name="web", system="image-1", boot="boot-1", init="init-1"):
        monkeypatch.setattr("socket.gethostname", lambda: name)
        for function, value in (("_system_id", system), ("_boot", boot), ("_init", init)):
            monkeypatch.setattr(machine_id, function, lambda value=value: value)

    monkeypatch.setattr(machine_id, "sys", type("Linux", (), {"platform": "linux"}))
    become()
    return become


def with_work_due(p, folder):
    lift_limits(p)
    bind_shell(p, folder, "echo sent >>received")
    p.tick()
    p.tasks.schedule("Work", "now")
    return p


@pytest.mark.parametrize(
    ("change", "is_same"),
    [
        ({"boot": "boot-2", "init": "init-2"}, True),
        ({"name": "renamed"}, True),
        ({"name": "renamed", "system": "image-2"}, True),
        ({"system": "image-2", "init": "init-2"}, True),
        ({"name": "replica", "init": "init-2"}, False),
        ({"name": "replica", "boot": "boot-2"}, False),
        ({"system": "image-2", "boot": "boot-2"}, False),
    ],
)
def test_only_a_host_that_surely_is_the_same_keeps_the_id(change, is_same, host, root, database):
    first = open_storage(root, database).machine
    host(**change)
    assert (open_storage(root, database).machine == first) == is_same

    host()
    assert open_storage(root, database).machine == first


def test_a_rename_after_a_reboot_keeps_the_id(host, root, database):
    first = open_storage(root, database).machine
    for name in ("web", "renamed"):
        host(name, boot="boot-2")
        assert open_storage(root, database).machine == first


@pytest.mark.parametrize("change", ["host", "folder"])
def test_a_new_id_is_said_at_once_with_the_way_back(change, host, root, tmp_path, database):
    with_work_due(Pactive(root, database=database), tmp_path)
    if change == "host":
        host("renamed", boot="boot-2")
    else:
        root = shutil.copytree(root, tmp_path / "new disk")
    p = Pactive(root, database=database)

    [warning] = p.tick().warnings
    for health in (p.status(), p.doctor()):
        assert not health.user_ready
        assert warning in [each.detail for each in health.findings]
    assert not (tmp_path / "received").exists()

    subprocess.run(["sh", "-c", warning.partition("run: ")[2]], check=True)
    assert Pactive(root, database=database).tick().warnings == ()
    assert lines(tmp_path / "received") == ["sent"]


def test_two_live_hosts_that_share_a_home_are_left_in_peace(host, root, tmp_path, database):
    first = with_work_due(Pactive(root, database=database), tmp_path)
    host("second", boot="boot-2")
    second = Pactive(root, database=database)
    assert second.tick().warnings

    host()
    Pactive(first.state_dir).tick()
    assert second.tick().warnings == ()
    assert "machine-away" not in second.status().reasons


def test_a_tick_in_another_state_root_names_the_right_one(cli, root, tmp_path, database):
    with_work_due(Pactive(root), tmp_path).ledger.copy(database, confirm=True)
    env = {"PACTIVE_DATABASE_URL": database, "PACTIVE_STATE_DIR": str(tmp_path / "default")}

    said = cli("tick", env=env).stderr
    assert not (tmp_path / "received").exists()

    cli("tick", env=env | {"PACTIVE_STATE_DIR": re.search(r"_DIR=(\S+)", said)[1]})
    assert lines(tmp_path / "received") == ["sent"]
