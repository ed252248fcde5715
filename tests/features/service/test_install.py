"""`service install` and `uninstall`, against stand-ins for the system's programs."""

import os
import plistlib
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pactive_core import Pactive
from pactive_core.errors import InvalidValue, ServiceError
from support.cli import PACTIVE
from support.schedulers import Schedulers
from support.stand_ins import tree

AWKWARD = """it's 100% "$HOME" 状态\u3000目录"""
each_kind = pytest.mark.parametrize("kind", ["cron", "systemd", "launchd"])


@pytest.fixture(autouse=True)
def schedulers(cli, monkeypatch):
    """For the command, and for the library in this process."""
    made = Schedulers(cli)
    for name in ("PATH", "HOME"):
        monkeypatch.setenv(name, cli.env[name])
    return made


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    """A state root, and a `pactive` that prints what it was given, both in an awkward folder."""
    (folder := tmp_path / AWKWARD).mkdir()
    (folder / "pactive").write_text('#!/bin/sh\nprintf "%s\\n" "$PACTIVE_STATE_DIR" "$@"\n')
    (folder / "pactive").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(folder / "python"))
    return Pactive(folder / "state")


def entries(cli, schedulers):
    """The text of all that is installed."""
    files = [schedulers.crontab, *Path(cli.env["HOME"]).rglob("pactive-*")]
    return [text for file in files if file.is_file() and (text := file.read_text())]


def shown_by(*argv, **env):
    return subprocess.check_output(argv, env=env, encoding="utf-8").splitlines()


def test_a_test_with_no_stand_in_finds_only_programs_that_refuse(schedulers):
    path = os.environ["PATH"].removeprefix(f"{schedulers.folder}{os.pathsep}")
    for name in ("crontab", "systemctl", "launchctl"):
        assert b"a test may not run" in Path(shutil.which(name, path=path)).read_bytes()


@each_kind
def test_what_is_printed_is_installed_once_reported_and_removed(cli, schedulers, root, kind):
    text = cli("service", "install", f"--{kind}", "--print").stdout
    assert PACTIVE in text
    assert str(root) in text
    assert (schedulers.changes, entries(cli, schedulers), root.exists()) == ([], [], False)

    assert "Installed in" in cli("service", "install", f"--{kind}", "--confirm").stderr
    assert entries(cli, schedulers) == [text]
    assert cli.json("status")["services"] == [kind]

    assert [each["kind"] for each in cli.json("service", "uninstall")] == [kind]
    assert entries(cli, schedulers) == []
    health = Pactive(root).status()
    assert (health.services, "service" in health.reasons) == ((), False)


@each_kind
def test_a_second_install_changes_nothing(cli, live, schedulers, root, kind):
    assert live.service.install(kind, confirm=True).changed
    files, calls = (tree(cli.folder / "home"), tree(root)), len(schedulers.changes)

    assert not live.service.install(kind, confirm=True).changed

    assert (tree(cli.folder / "home"), tree(root)) == files
    assert set(schedulers.changes[calls:]) <= {"crontab -l"}


@each_kind
def test_two_state_roots_each_have_their_own_entry(cli, live, schedulers, tmp_path, kind):
    other = Pactive(tmp_path / "state2")
    live.service.install(kind, confirm=True)
    kept = other.service.install(kind, confirm=True)
    assert live.status().services == other.status().services == (kind,)

    live.service.uninstall()

    assert entries(cli, schedulers) == [kept.text]


@pytest.mark.parametrize(
    ("args", "env"),
    [
        (["install"], {}),
        (["install", "--launchd"], {}),
        (["install", "--cron", "--systemd", "--confirm"], {}),
        (["install", "--confirm"], {"PACTIVE_RUN_ID": "r-0000000000"}),
        (["install", "--systemd", "--confirm"], {"PACTIVE_SESSION_ID": "s-0000000000"}),
        (["uninstall"], {"PACTIVE_RUN_ID": "r-0000000000"}),
    ],
)
def test_a_refused_command_runs_and_writes_nothing(cli, schedulers, root, args, env):
    cli("service", *args, env=env, code=2)
    assert (schedulers.calls, entries(cli, schedulers), root.exists()) == ([], [], False)


def test_a_crontab_line_gives_the_shell_awkward_paths_whole(awkward, schedulers):
    awkward.service.install("cron", ensure_fleet=True, confirm=True)
    line = schedulers.crontab.read_text().removeprefix("* * * * * ")

    assert line.count("%") == line.count(r"\%") == 2
    given = shown_by("/bin/sh", "-c", line.replace(r"\%", "%"))
    assert given == [awkward.state_dir, "tick", "--ensure-fleet"]


def test_a_unit_gives_the_daemon_awkward_paths_whole(awkward):
    unit = Path(awkward.service.install("systemd", confirm=True).where).read_text()
    keys = dict(line.split("=", 1) for line in unit.splitlines() if "=" in line)
    command, setting = keys["ExecStart"], keys["Environment"]

    assert "%" not in (command + setting).replace("%%", "")
    assert "$" not in command.replace("$$", "")
    argv = shlex.split(command.replace("%%", "%").replace("$$", "$"))
    env = dict(word.split("=", 1) for word in shlex.split(setting.replace("%%", "%")))
    assert shown_by(*argv, **env) == [awkward.state_dir, "daemon"]


def test_a_launch_agent_gives_the_daemon_awkward_paths_whole(awkward, schedulers):
    where = awkward.service.install("launchd", confirm=True).where
    agent = plistlib.loads(Path(where).read_bytes())

    given = shown_by(*agent["ProgramArguments"], **agent["EnvironmentVariables"])
    assert given == [awkward.state_dir, "daemon"]
    assert schedulers.calls[-1] == f"launchctl bootstrap gui/{os.getuid()} {where}"


@each_kind
@pytest.mark.parametrize("name", ["two\nlines", "back\\slash", "not utf-8 \udcff"], ids=ascii)
def test_a_path_that_cannot_be_quoted_is_refused(schedulers, tmp_path, kind, name):
    with pytest.raises(InvalidValue, match="cannot be given the path"):
        Pactive(tmp_path / name).service.install(kind, confirm=True)
    assert schedulers.calls == []


@pytest.mark.parametrize(
    "theirs",
    [
        b'MAILTO=""\n\n  # mine \n0 9 * * * pactive tick\n\n\n',
        b"# caf\xe9 \xff\x85\x0c\n@daily true\n",
        b"@daily true\r\n# a\rb\r\n",
        b"\n",
        b"@daily true",
    ],
    ids=["plain", "not UTF-8", "CRLF", "blank", "no last newline"],
)
def test_other_crontab_lines_stay_byte_for_byte(live, schedulers, theirs):
    schedulers.crontab.write_bytes(theirs)
    ended = theirs.removesuffix(b"\n") + b"\n"  # cron refuses a last line without it.

    ours = live.service.install("cron", confirm=True).text.encode()
    assert schedulers.crontab.read_bytes() == ended + ours

    live.service.uninstall()
    assert schedulers.crontab.read_bytes() == ended


def test_a_changed_line_keeps_its_place_among_the_crontabs_settings(live, schedulers):
    old = live.service.show("cron").text
    schedulers.crontab.write_text(f"#{old}{old}SHELL=/bin/csh\n{old}")

    new = live.service.install("cron", ensure_fleet=True, confirm=True).text

    assert schedulers.crontab.read_text() == f"#{old}{new}SHELL=/bin/csh\n"


@pytest.mark.parametrize("saying", ["Permission denied", "/tmp/x: No such file or directory"])
def test_a_crontab_that_cannot_be_listed_is_not_overwritten(cli, schedulers, saying):
    schedulers.crontab.write_text("@daily mine\n")
    schedulers.fail("crontab -l", saying)

    assert saying in cli("service", "install", "--cron", "--confirm", code=1).stderr

    assert schedulers.calls == ["crontab -l"]


def test_busyboxs_words_for_an_empty_crontab_are_understood(live, schedulers):
    schedulers.fail("crontab -l", "crontab: can't open 'someone': No such file or directory")
    assert live.service.uninstall("cron") == []


def test_a_crontab_that_refuses_does_not_keep_a_unit_from_being_removed(cli, live, schedulers):
    live.service.install("systemd", confirm=True)
    schedulers.fail("crontab", "You are not allowed to use this program")

    with pytest.raises(ServiceError, match="not allowed"):
        live.service.uninstall()

    assert entries(cli, schedulers) == []


def test_systemd_is_told_of_a_unit_that_comes_and_of_one_that_goes(live, schedulers):
    unit = Path(live.service.install("systemd", confirm=True).where).name
    live.service.uninstall("systemd")
    assert [call.removeprefix("systemctl --user ") for call in schedulers.calls] == [
        *("daemon-reload", f"enable {unit}", f"restart {unit}"),
        *(f"disable --now {unit}", "daemon-reload"),
    ]


@pytest.mark.parametrize(
    ("kind", "call", "undoing"),
    [
        ("systemd", "systemctl --user restart", "disable"),
        ("launchd", "launchctl bootstrap", "bootout"),
    ],
)
def test_a_service_that_does_not_start_is_taken_away_again(
    cli, live, schedulers, kind, call, undoing
):
    schedulers.fail(call)
    with pytest.raises(ServiceError, match="it broke"):
        live.service.install(kind, confirm=True)
    assert entries(cli, schedulers) == []
    assert undoing in "\n".join(schedulers.calls).partition(call)[2]

    schedulers.mend()
    assert live.service.install(kind, confirm=True).changed


def test_installing_again_shows_the_edits_that_it_overwrites(live):
    first = live.service.install("systemd", confirm=True)
    Path(first.where).write_text(f"{first.text}MemoryMax=2G\n")

    again = live.service.install("systemd", confirm=True)

    assert set(again.warnings) - set(first.warnings) == {"it no longer has the line: MemoryMax=2G"}


def test_a_unit_that_cannot_be_read_or_written_is_named_and_is_no_crash(live):
    unit = Path(live.service.install("systemd", confirm=True).where)
    unit.unlink()
    unit.mkdir()
    assert any(str(unit) in finding.detail for finding in live.status().findings)

    shutil.rmtree(unit.parent)
    unit.parent.symlink_to(unit.parent)
    with pytest.raises(ServiceError, match=unit.name):
        live.service.install("systemd", confirm=True)


@each_kind
def test_status_says_what_has_vanished_and_how_to_bring_it_back(live, schedulers, paste, kind):
    where = live.service.install(kind, confirm=True).where
    (schedulers.crontab if kind == "cron" else Path(where)).unlink()

    health = live.status()
    [finding] = [each for each in health.findings if each.reason == "service"]
    assert (health.services, finding.level) == ((), "warn")
    assert finding.detail == f"the {kind} service is no longer in {where}"

    paste(finding.next_action, env={"PACTIVE_STATE_DIR": None})
    assert live.status().services == (kind,)


def test_uninstall_ends_the_warning_about_a_cron_that_is_gone(live, tmp_path, monkeypatch):
    live.service.install("cron", confirm=True)
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    assert "service" in live.status().reasons

    assert live.service.uninstall() == []

    assert "service" not in live.status().reasons


def test_status_runs_no_program_for_someone_who_installed_nothing(live, schedulers):
    assert (live.status().services, schedulers.calls) == ((), [])


def test_a_user_with_no_name_can_install_a_unit(root, monkeypatch):
    def nameless(uid):
        raise KeyError(uid)

    monkeypatch.setattr("pwd.getpwuid", nameless)

    assert "enable-linger" in str(Pactive(root).service.install("systemd", confirm=True))


def test_status_gives_a_new_service_time_for_its_first_tick(cli, root):
    cli("assistant", "bind", "default", "--command=cat", "--confirm")
    cli("schedule", "x", "--when=1h")
    cli("service", "install", "--cron", "--confirm")
    health = cli.json("status")
    assert (health["reasons"], health["nextAction"]) == ([], None)
    os.utime(Path(health["stateDir"], "service-cron"), (1, 1))
    assert "never-ticked" in cli.json("status", code=1)["reasons"]
