"""A service through reinstalls, upgrades and SSH logins. No Mac is used: launchd is a stand-in."""

import plistlib
import re
import shutil
import stat
import sys
from pathlib import Path

import pytest

from support.ledger import PATIENCE, wait_for
from support.schedulers import Schedulers

MIB = 1024 * 1024


@pytest.fixture(autouse=True)
def schedulers(cli, monkeypatch):
    made = Schedulers(cli)
    for name in ("PATH", "HOME"):
        monkeypatch.setenv(name, cli.env[name])
    return made


def launch_agent(live, **options):
    return plistlib.loads(live.service.install("launchd", confirm=True, **options).text.encode())


def findings(health, reason):
    return [each for each in health.findings if each.reason == reason]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("uninstalled", [False, True])
def test_a_reinstall_waits_for_launchd_to_let_go_of_the_label(live, schedulers, uninstalled):
    (schedulers.folder / "lingering").write_text("2\n")
    launch_agent(live)
    if uninstalled:
        live.service.uninstall()
        assert [each.read_text() for each in schedulers.folder.glob("*.exiting")] == ["0\n"]

    assert "--ensure-fleet" in launch_agent(live, ensure_fleet=True)["ProgramArguments"]
    assert schedulers.launchd_domains == ["gui"]


@pytest.mark.parametrize(
    ("kind", "fact", "now"),
    [
        ("launchd", "job", None),
        ("launchd", "job", "state = not running\n"),
        ("systemd", "active", "ActiveState=failed\n"),
        ("systemd", "enabled", "UnitFileState=disabled\n"),
    ],
)
def test_install_starts_a_service_whose_file_is_in_place(cli, live, schedulers, kind, fact, now):
    live.service.install(kind, confirm=True)
    [file] = schedulers.folder.glob(f"*.{fact}")
    running = file.read_text()
    file.write_text(now) if now else file.unlink()

    assert "Already" not in cli("service", "install", f"--{kind}", "--confirm").stderr
    assert file.read_text() == running


def test_a_launch_agent_that_was_disabled_is_enabled(live, schedulers):
    (schedulers.folder / "disabled").touch()
    launch_agent(live)
    assert schedulers.launchd_domains == ["gui"]


def test_over_ssh_it_runs_in_the_background_and_moves_after_a_login(live, schedulers):
    (no_gui := schedulers.folder / "no-gui").touch()

    [warning] = live.service.install("launchd", confirm=True).warnings

    assert (schedulers.launchd_domains, "Keychain" in warning) == (["user"], True)
    assert not live.service.install("launchd", confirm=True).changed
    assert findings(live.status(), "service") == []
    no_gui.unlink()
    assert "Keychain" not in str(live.service.install("launchd", confirm=True).warnings)
    assert schedulers.launchd_domains == ["gui"]


def test_over_ssh_it_can_be_uninstalled(live, schedulers):
    (schedulers.folder / "no-gui").touch()
    launch_agent(live)
    live.service.uninstall()
    assert schedulers.launchd_domains == []


def test_a_launch_agent_is_not_throttled_and_has_a_private_log(live):
    agent = launch_agent(live)
    assert agent["ProcessType"] == "Interactive"
    assert mode(Path(agent["StandardErrorPath"])) == 0o600


def test_the_daemon_rotates_its_log_and_keeps_it_private(cli, live):
    log = Path(launch_agent(live)["StandardErrorPath"])
    older = log.with_name(f"{log.name}.1")
    log.write_text("a" * 2 * MIB)
    log.chmod(0o644)  # As launchd makes it, if it was deleted.
    live.assistants.bind("default", command="echo fine", confirm=True)
    with log.open("a") as stderr:
        daemon = cli.start("daemon", stderr=stderr)
    wait_for(lambda: older.exists() and log.exists())

    with log.open("a") as more:
        more.write("b" * 2 * MIB)
    wait_for(lambda: older.read_text().endswith("b") and log.exists())
    live.tasks.schedule("Look", "now")
    wait_for(lambda: "answered: fine" in log.read_text())
    daemon.terminate()

    assert daemon.wait(PATIENCE) == 0
    assert {each: mode(each) for each in log.parent.glob("*.log*")} == {log: 0o600, older: 0o600}
    assert log.stat().st_size < 1000


def test_an_agent_that_is_killed_for_memory_does_not_stop_the_unit(live):
    assert "\nOOMPolicy=continue\n" in live.service.show("systemd").text


@pytest.mark.parametrize(
    ("kind", "setting", "pattern"),
    [
        ("systemd", "OOMPolicy", "OOMPolicy=.*"),
        ("systemd", "PACTIVE_SERVICE", ".*PACTIVE_SERVICE.*"),
        ("launchd", "ProcessType", "<key>ProcessType.*\n.*"),
    ],
)
def test_status_notices_an_older_versions_entry_and_renews_it(live, paste, kind, setting, pattern):
    installed = live.service.install(kind, ensure_fleet=True, confirm=True)
    (file := Path(installed.where)).write_text(re.sub(pattern, "", installed.text))

    [finding] = findings(live.status(), "service")

    assert (finding.level, finding.detail.endswith(f"lacks {setting}")) == ("warn", True)
    paste(finding.next_action)
    assert (file.read_text(), findings(live.status(), "service")) == (installed.text, [])


def test_a_unit_that_a_person_has_tuned_is_not_out_of_date(live):
    installed = live.service.install("systemd", confirm=True)
    Path(installed.where).write_text(installed.text.replace("Sec=10", "Sec=60\nNice=5"))
    assert findings(live.status(), "service") == []


def test_doctor_names_what_a_launch_agent_may_not_read(cli, live):
    home = Path(cli.env["HOME"])
    folders = {"a": "Documents/a", "b": "Desktop", "c": "link", "d": "Documents-old"}
    (home / "Downloads").mkdir()
    (home / "link").symlink_to("Downloads")
    for name, folder in folders.items():
        (home / folder).mkdir(parents=True, exist_ok=True)
        live.assistants.add(name, confirm=True)
        live.assistants.bind(name, command="cat", cwd=home / folder, confirm=True)
    live.sources.add("mail", assistant="d", listen="cat", cwd=home / "Desktop", confirm=True)
    assert bool(findings(live.doctor(), "protected-folder")) == (sys.platform == "darwin")
    launch_agent(live)

    found = findings(live.doctor(), "protected-folder")

    assert [each.detail.partition(". ")[0] for each in found] == [
        "~/Desktop is used by the target of b, the source mail",
        "~/Documents is used by the target of a",
        "~/Downloads is used by the target of c",
    ]
    assert "Keychain" in found[0].detail


@pytest.mark.parametrize(
    ("kind", "verb", "code"),
    [("cron", "tick", 1), ("systemd", "daemon", 0), ("launchd", "daemon", 0)],
)
def test_a_service_makes_no_new_root_and_is_not_started_again(cli, live, root, kind, verb, code):
    text = live.service.install(kind, confirm=True).text
    env = {"PACTIVE_SERVICE": re.search(r"PACTIVE_SERVICE(?:=|</key>\s*<string>)(\w+)", text)[1]}
    shutil.rmtree(root)

    said = cli(verb, env=env, code=code).stderr

    assert f"is gone, so the {kind} service does nothing" in said
    assert not root.exists()


def test_a_service_runs_before_there_is_a_ledger(cli, live):
    live.service.install("cron", confirm=True)
    cli("tick", env={"PACTIVE_SERVICE": "cron"})
    assert live.status().last_tick_at
