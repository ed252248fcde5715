"""Which copies and restores of a state root are noticed, and what must not be taken for one."""

import os
import shutil
import subprocess

import pytest

from pactive_core import LedgerDamaged, Pactive
from pactive_core.ledger import posix
from support.agents import lift_limits, with_recorder
from support.cli import PACTIVE
from support.histories import append, as_format_1, files_in, lines_of
from support.ledger import events

pytestmark = pytest.mark.usefixtures("unsynced")

WHOLE = "cp -a state backup"
TAR = "tar cf backup.tar state"
LEDGER_ONLY = "mkdir backup; cp -p state/ledger.jsonl backup"
# How the backup is taken, how it is restored, and the folder that is used from then on.
RESTORES = [
    (WHOLE, "true", "backup"),
    ("cp -r state backup", "true", "backup"),
    (WHOLE, "rm -r state; cp -a backup state", "state"),
    (WHOLE, "rm -r state; mv backup state", "state"),
    (TAR, "rm -r state; tar xf backup.tar", "state"),
    (TAR, "tar xf backup.tar", "state"),
    (WHOLE, "cp -a backup/. state/", "state"),
    (WHOLE, "cp -p backup/ledger.jsonl backup/mark state/", "state"),
    (WHOLE, "rsync -a backup/ state/", "state"),
    (WHOLE, "rsync -a --delete backup/ state/", "state"),
    (WHOLE, "rsync -a --inplace backup/ state/", "state"),
    (WHOLE, "rsync -a --delete --inplace backup/ state/", "state"),
    (LEDGER_ONLY, "true", "backup"),
    (LEDGER_ONLY, "rm -r state; mkdir state; cp -Rp backup/. state/", "state"),
]


@pytest.fixture
def sh(tmp_path):
    def run(script):
        if "rsync" in script and not shutil.which("rsync"):
            pytest.skip("rsync is not installed")
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)

    return run


@pytest.fixture
def used(root, clock):
    """A root that has sent one prompt, and has another due in an hour."""
    p, agent = with_recorder(root, clock)
    lift_limits(p)
    p.tasks.schedule("first", "now")
    p.tasks.schedule("second", "1h")
    p.tick()
    clock.advance("1h")
    return p, agent


def opened(root, clock, agent):
    return Pactive(root, clock=clock, adapters={"recorder": agent})


def age(root):
    """rsync passes over a file of the same size that was written in the same second."""
    os.utime(root / "mark", (1, 1))


@pytest.mark.parametrize(("back_up", "restore", "folder"), RESTORES)
def test_a_restored_or_copied_root_sends_nothing_again(
    used, root, clock, sh, back_up, restore, folder
):
    p, agent = used
    age(root)
    sh(back_up)
    p.tick()
    sh(restore)
    restored = opened(root := root.with_name(folder), clock, agent)

    restored.tick()
    restored.resume()
    restored.tasks.schedule("third", "now")
    restored.tick()

    assert agent.texts == ["first", "second", "third"]
    assert [each["status"] for each in events(root, "outcome")] == ["ok", "unknown", "ok"]
    assert len(events(root, "restored")) == 1
    assert restored.ledger.verify().ok


def test_a_copy_made_of_hard_links_is_paused_and_leaves_the_original_alone(used, root, clock, sh):
    p, agent = used
    sh("cp -al state backup")
    before = files_in(root)

    opened(root.with_name("backup"), clock, agent).tick()

    assert (agent.texts, files_in(root)) == (["first"], before)
    p.tick()
    assert agent.texts == ["first", "second"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_under_sudo_a_copy_made_of_hard_links_stays_its_owners(used, root, clock, sh):
    sh("chown -R 4321 state; cp -al state backup")
    copy = root.with_name("backup")

    opened(copy, clock, used[1]).ledger.repair(confirm=True)

    files = copy / "ledger.jsonl", copy / "mark", *(copy / "identity").iterdir()
    assert {file.stat().st_uid for file in files} == {4321}


def test_a_process_that_has_the_root_open_notices_a_restore(used, sh):
    p, agent = used
    sh(WHOLE)
    p.tick()
    sh("cp -a backup/. state/")

    p.tick()

    assert agent.texts == ["first", "second"]
    assert "restored" in p.status().reasons


def test_a_copy_is_noticed_under_another_home(cli, root, sh):
    Pactive(root).tasks.schedule("once", "now")
    sh(WHOLE)
    elsewhere = {"PACTIVE_STATE_DIR": str(root.with_name("backup")), "HOME": str(cli.folder)}

    said = cli("schedule", "new", "--when", "1h", env=elsewhere).stderr

    assert said.count("warning: this state root was restored or copied") == 1


@pytest.mark.parametrize(
    ("script", "folder"),
    [
        ("mv state moved", "moved"),
        ("ln -s state link", "link"),
        ("chmod -R g+rX state; chown -R $(id -u) state; find state -exec touch {} +", "state"),
        (f"{WHOLE}; {TAR}; cp -al state linked", "state"),
        ("rm -r state/cache; touch state/identity/.DS_Store", "state"),
    ],
)
@pytest.mark.parametrize("birth_times", ["kept", "none", "no longer shown"])
def test_the_same_root_is_not_paused(root, clock, sh, monkeypatch, script, folder, birth_times):
    if birth_times == "none":
        monkeypatch.setattr(posix, "birth_time", lambda path: None)
    p, agent = with_recorder(root, clock)
    p.tasks.schedule("once", "now")
    sh(script)
    if birth_times != "kept":
        monkeypatch.setattr(posix, "birth_time", lambda path: None)

    opened(root.with_name(folder), clock, agent).tick()

    assert agent.texts == ["once"]


def test_the_same_volume_in_a_new_container_is_not_paused(cli, root, tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount", "--uts"]
    probe = shutil.which("unshare") and subprocess.run([*unshare, "true"], capture_output=True)
    if not probe or probe.returncode:
        pytest.skip("there are no namespaces here")
    Pactive(root).tasks.schedule("once", "now")
    shutil.rmtree(root / "cache")
    (tmp_path / "volume").mkdir()
    script = 'mount --bind state volume; hostname other; "$0" outbox take'
    env = {**cli.env, "PACTIVE_STATE_DIR": "volume", "HOME": str(tmp_path)}

    command = [*unshare, "sh", "-ec", script, PACTIVE]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, check=True)

    assert b"once" in done.stdout


@pytest.mark.parametrize("restore", ["true", "cp -a backup/. state/"])
def test_without_birth_times_a_copy_and_a_restore_in_place_are_noticed(
    root, clock, sh, monkeypatch, restore
):
    monkeypatch.setattr(posix, "birth_time", lambda path: None)
    p, agent = with_recorder(root, clock)
    lift_limits(p)
    p.tasks.run(p.tasks.schedule("first", "now").id)
    p.tasks.schedule("once", "now")
    sh(WHOLE)
    p.tick()
    sh(restore)

    opened(root.with_name("backup") if restore == "true" else root, clock, agent).tick()

    assert agent.texts == ["first", "once"]


def test_an_unchanged_root_costs_no_birth_time(used, root, clock, monkeypatch):
    _, agent = used
    monkeypatch.delattr(posix, "birth_time")

    opened(root, clock, agent).tick()
    opened(root, clock, agent).tasks.schedule("third", "now")

    assert agent.texts == ["first", "second"]


def test_a_root_of_format_1_is_adopted_and_its_backup_is_then_noticed(used, root, clock, sh):
    _, agent = used
    as_format_1(root)
    sh(WHOLE)

    opened(root, clock, agent).tick()
    assert (agent.texts, events(root, "paused")) == (["first", "second"], [])

    sh("cp -a backup/. state/")
    opened(root, clock, agent).tick()
    assert (agent.texts, len(events(root, "restored"))) == (["first", "second"], 1)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_repair_is_not_taken_for_a_restore(used, root, clock, is_old):
    _, agent = used
    if is_old:
        as_format_1(root)
    lines = lines_of(root)
    (root / "ledger.jsonl").write_bytes(b"".join(lines[:3] + lines[6:]))
    p = opened(root, clock, agent)

    repair = p.ledger.repair(confirm=True)
    p.tick()

    assert (repair.repaired, repair.restored, events(root, "restored")) == (True, False, [])


@pytest.mark.parametrize("files", [".", "ledger.jsonl backup/mark"])
def test_a_restored_root_that_is_also_damaged_is_closed_up_to_now(used, root, sh, files):
    p, agent = used
    sh(WHOLE)
    p.tick()
    sh(f"cp -a backup/{files} state/")
    append(root, b"rubbish\n")
    with pytest.raises(LedgerDamaged):
        p.tick()

    assert p.ledger.repair(confirm=True).restored
    p.resume()
    p.tick()

    assert agent.texts == ["first", "second"]
