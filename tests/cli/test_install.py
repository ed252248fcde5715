"""`install`, `uninstall` and what `doctor` says of hosts, with stand-ins for the hosts."""

import json
import shutil

import pytest

from support.stand_ins import stand_in, tree, without_hosts

FOLDERS = {
    "pi": ".pi/agent/extensions/pactive",
    "dsh": ".dsh/profiles/pactive/node_modules/pactive",
}

each_host = pytest.mark.parametrize("host", FOLDERS)


@pytest.fixture(autouse=True)
def home(cli):
    """With settings of the user's own for each host."""
    without_hosts(cli)
    home = cli.folder / "home"
    for name in (
        ".pi/agent/settings.json",
        ".pi/agent/extensions/mine.ts",
        ".dsh/cordis.patch.yml",
        ".dsh/profiles/web/package.json",
    ):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("mine")
    return home


def findings(cli, host, **options):
    found = cli.json("doctor", **options)["findings"]
    about_hosts = [each for each in found if each["reason"] in ("host", "residue")]
    return [
        (each["level"], each["detail"], each["nextAction"])
        for each in about_hosts
        if {host, f"{host}:", f"PACTIVE_{host.upper()}_BIN"} & set(each["detail"].split())
    ]


@each_host
def test_installing_twice_and_uninstalling_twice_leaves_all_as_it_was(cli, root, home, host):
    before = tree(home)

    written = cli.json("install", host)["changed"]
    installed = tree(home)
    assert str(home / FOLDERS[host] / "client.mjs") in written
    assert before.items() <= installed.items()
    assert cli.json("install", host)["changed"] == []
    assert tree(home) == installed

    assert str(home / FOLDERS[host]) in cli.json("uninstall", host)["changed"]
    assert tree(home) == before
    done = cli("uninstall", host)
    assert (done.stdout, done.stderr) == ("", f"Nothing was installed for {host}.\n")
    assert tree(home) == before
    assert not root.exists()


@pytest.mark.parametrize(("host", "variable"), [("pi", "PI_CODING_AGENT_DIR"), ("dsh", "DSH_HOME")])
def test_an_install_goes_where_the_hosts_own_variable_points(cli, home, host, variable):
    before = tree(home)

    cli("install", host, env={variable: str(cli.folder / "elsewhere")})

    assert len(list((cli.folder / "elsewhere").rglob("client.mjs"))) == 1
    assert tree(home) == before


def test_what_the_user_added_to_the_dsh_profile_survives(cli, home):
    profile = home / ".dsh/profiles/pactive"
    profile.mkdir()
    manifest = {"dependencies": {"theirs": "1"}, "dsh": {"profile": {"bundles": ["theirs"]}}}
    (dotfile := home / "dotfile.json").write_text(json.dumps(manifest))
    dotfile.chmod(0o600)
    (profile / "package.json").symlink_to(dotfile)
    (profile / "cordis.patch.yml").write_text("- id: mine\n")

    cli("install", "dsh")
    assert json.loads(dotfile.read_text())["dsh"]["profile"]["bundles"] == ["theirs", "pactive"]
    done = cli("uninstall", "dsh")

    assert "cordis.patch.yml is kept" in done.stderr
    assert (profile / "cordis.patch.yml").read_text() == "- id: mine\n"
    assert json.loads((profile / "package.json").read_text()) == manifest
    assert (profile / "package.json").is_symlink()
    assert dotfile.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("content", ["{", "[]", '{"dsh": {"profile": {"bundles": 1}}}'])
def test_a_dsh_manifest_that_cannot_be_read_is_never_overwritten(cli, home, content):
    (manifest := home / ".dsh/profiles/pactive/package.json").parent.mkdir()
    manifest.write_text(content)
    before = tree(home)

    for command in ("install", "uninstall"):
        assert str(manifest) in cli(command, "dsh", code=1).stderr

    assert tree(home) == before


@each_host
def test_residue_exits_1_and_is_named(cli, home, host):
    cli("install", host)
    folder = home / FOLDERS[host]
    folder.symlink_to(shutil.move(folder, cli.folder / "moved"))

    done = cli("uninstall", host, code=1)

    assert "residue" in done.stderr
    assert str(folder) in done.stderr
    assert (cli.folder / "moved/client.mjs").exists()


@each_host
def test_an_install_that_cannot_write_exits_1_and_leaves_no_draft(cli, home, host):
    (home / FOLDERS[host] / "client.mjs").mkdir(parents=True)
    before = tree(home)

    assert f"cannot install for {host}" in cli("install", host, code=1).stderr
    assert tree(home) == before


@each_host
def test_a_pactive_home_without_the_files_installs_nothing(cli, home, host):
    before = tree(home)

    done = cli("install", host, env={"PACTIVE_HOME": str(cli.folder)}, code=1)

    assert "PACTIVE_HOME" in done.stderr
    assert tree(home) == before


@pytest.mark.parametrize("command", ["install", "uninstall"])
@pytest.mark.parametrize("mark", ["PACTIVE_RUN_ID", "PACTIVE_SESSION_ID"])
def test_an_agent_can_neither_install_nor_uninstall(cli, home, command, mark):
    if command == "uninstall":
        cli("install", "pi")
    before = tree(home)

    done = cli(command, "pi", env={mark: "x"}, code=2)

    assert "need_human_confirmation" in done.stderr
    assert done.stderr.endswith(f"pactive {command} pi\n")
    assert tree(home) == before


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_an_unknown_host_exits_2_and_lists_the_hosts(cli, command):
    assert "The hosts are: claude, dsh, opcteam, pi." in cli(command, "emacs", code=2).stderr


@each_host
def test_a_host_that_is_not_installed_is_no_fail_even_with_our_plugin_left(cli, host):
    absent = ("note", f"{host} is not installed", None)
    assert findings(cli, host) == [absent]

    cli("install", host)

    [first, (level, _, next_action)] = findings(cli, host)
    assert (first, level, next_action) == (absent, "note", f"pactive uninstall {host}")


@each_host
def test_doctor_names_the_version_and_how_prompts_get_in(cli, home, host):
    binary, before = stand_in(cli, host, 'test "$*" = --version && echo 9.8.7'), tree(home)

    [(level, detail, _)] = findings(cli, host)

    assert level == "ok"
    assert detail.startswith(f"{host} 9.8.7 at {binary}; injection: ")
    assert detail.endswith(f"loaded by `pactive {host}`")
    assert tree(home) == before


@each_host
def test_an_incomplete_plugin_fails_until_it_is_installed_again(cli, home, host):
    stand_in(cli, host, "echo 9.8.7")
    cli("install", host)
    (home / FOLDERS[host] / "client.mjs").write_text("// from another version")

    level, detail, next_action = findings(cli, host, code=1)[0]

    assert (level, next_action) == ("fail", f"pactive install {host}")
    assert detail.endswith("client.mjs")
    assert "FAIL" in cli("doctor", code=1).stdout
    cli("install", host)
    [(level, detail, _)] = findings(cli, host)
    assert level == "ok"
    assert detail.endswith(f"installed in {home / FOLDERS[host]}")


def test_a_host_that_cannot_start_fails(cli):
    stand_in(cli, "pi", "echo needs a newer Node >&2; exit 3")

    [(level, detail, _)] = findings(cli, "pi", code=1)

    assert level == "fail"
    assert detail.endswith("exits 3: needs a newer Node")


def test_a_chosen_binary_that_is_not_there_fails(cli):
    [(level, detail, _)] = findings(cli, "dsh", env={"PACTIVE_DSH_BIN": "/nowhere/dsh"}, code=1)

    assert level == "fail"
    assert "/nowhere/dsh" in detail


def test_another_packages_broken_host_fails_and_hides_no_other(cli):
    (package := cli.folder / "site/broken-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[pactive.hosts]\nbroken = no_such_module:Host\n")
    cli.env["PYTHONPATH"] = str(package.parent)

    [(level, detail, _)] = findings(cli, "broken", code=1)

    assert level == "fail"
    assert "no_such_module" in detail
    assert findings(cli, "pi", code=1) == [("note", "pi is not installed", None)]
    assert "no_such_module" in cli("broken", code=1).stderr
