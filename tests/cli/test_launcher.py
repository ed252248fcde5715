"""`pactive HOST` and `--print-plan`, with stand-ins for the hosts."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pactive_adapters
from support.cli import PACTIVE
from support.ledger import PATIENCE
from support.stand_ins import stand_in, tree, without_hosts

pytestmark = pytest.mark.fresh

PACKAGED = Path(pactive_adapters.__file__).parent
OWN_ARGS = {"pi": ["-e", str(PACKAGED / "pi/extension.mjs")], "dsh": ["--profile", "pactive"]}
PERL = shutil.which("perl")
SHOW_ENVIRONMENT = r'print "$_=$ENV{$_}\1" for keys %ENV'

each_host = pytest.mark.parametrize("host", ["pi", "dsh"])


@pytest.fixture(autouse=True)
def _no_real_host(cli):
    without_hosts(cli)


def plan(cli, *args, **options):
    return json.loads(cli("--print-plan", *args, **options).stdout)


@each_host
def test_arguments_reach_the_host_byte_for_byte(cli, host):
    stand_in(cli, host, r"""printf '%s\0' "$@" """)
    args = [b"--help", b"--json", b"", b"a b", b"\xff\xfe", b"--assistant", b"--", b"$HOME\n*"]

    done = cli(host, *args, encoding=None, input=b"")

    assert done.stdout.split(b"\0")[:-1] == [*map(os.fsencode, OWN_ARGS[host]), *args]


@each_host
def test_the_streams_and_the_exit_code_are_the_hosts_alone(cli, root, host):
    stand_in(cli, host, "cat; echo complaint >&2; exit 42")

    done = cli(host, input="typed", code=42)

    assert (done.stdout, done.stderr) == ("typed", "complaint\n")
    assert not root.exists()


def test_the_host_has_the_terminal(cli, terminal):
    stand_in(cli, "pi", "test -t 1 && test -t 2 && echo on a terminal")

    assert terminal("pi") == "on a terminal\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "KILL", "PIPE", "XFSZ"])
def test_a_signal_that_ends_the_host_gives_128_plus_its_number(cli, name):
    stand_in(cli, "pi", f"ulimit -c 0; kill -s {name} $$; exit 0")
    number = signal.Signals[f"SIG{name}"]

    done = subprocess.run(
        ["sh", "-c", '"$0" pi; echo $?', PACTIVE],
        env=cli.env,
        cwd=cli.folder,
        capture_output=True,
        preexec_fn=lambda: name == "KILL" or signal.signal(number, signal.SIG_DFL),
    )

    assert int(done.stdout) == 128 + number


def test_a_signal_to_the_launcher_is_the_hosts_to_handle(cli):
    stand_in(cli, "pi", "trap 'exit 7' TERM; echo $$; while read -r line; do :; done")
    process = cli.start("pi", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert int(process.stdout.readline()) == process.pid

    process.terminate()
    process.stdin.close()

    assert process.wait(PATIENCE) == 7


@each_host
@pytest.mark.parametrize(
    "locale",
    [
        {"LANG": "C.UTF-8"},
        {},
        {"LANG": "C"},
        {"LC_ALL": "C"},
        {"LC_CTYPE": "C.UTF-8"},
        {"LC_CTYPE": "C"},
        {"LC_CTYPE": "xx_XX.UTF-8"},
        {"PYTHONUTF8": "1"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_environment_gains_only_what_the_plan_lists(cli, host, locale):
    if sys.platform != "linux" and locale.keys() & {"LC_CTYPE", "PYTHONUTF8"}:
        pytest.skip("only Linux keeps the environment that a process was started with")
    # A shell would add variables of its own, and a Python would change the locale's.
    stand_in(cli, host, "").write_text(f"#!{PERL}\n{SHOW_ENVIRONMENT}")
    del cli.env["LANG"]
    cli.env |= {"SOME_API_KEY": "made-up", "ODD": "\udcff\n=", "EMPTY": "", **locale}
    added = plan(cli, host)["env"]

    shown = cli(host, errors="surrogateescape").stdout

    assert dict(pair.split("=", 1) for pair in shown.split("\1")[:-1]) == cli.env | added


@pytest.mark.parametrize("option", [["--assistant", "ops"], ["--assistant=ops"]])
def test_the_assistant_and_the_mark_of_an_agent_reach_the_host(cli, live, option):
    ops = live.assistants.add("ops", confirm=True)
    stand_in(cli, "pi", f'echo "$PACTIVE_ASSISTANT"; "{PACTIVE}" assistant add more --confirm')

    done = cli(*option, "pi", code=2)

    assert done.stdout == f"{ops.id}\n"
    assert "need_human_confirmation" in done.stderr


def test_a_relative_state_root_is_the_same_from_any_folder(cli):
    added = plan(cli, "pi", env={"PACTIVE_STATE_DIR": "kept/here"})["env"]

    assert added["PACTIVE_STATE_DIR"] == str(cli.folder / "kept/here")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["emacs"], "The hosts are: claude, dsh, opcteam, pi."),
        (["--print-plan", "emacs"], "The hosts are: claude, dsh, opcteam, pi."),
        (["--print-plan"], "The hosts are: claude, dsh, opcteam, pi."),
        (["--assistant", "ops", "tasks"], "options go after its name"),
        (["--assistant", "nobody", "pi"], "nobody"),
        (["--print-plan", "--bogus", "pi"], "--bogus"),
        (["dsh", "--profile=web"], "--profile pactive"),
    ],
)
def test_bad_usage_exits_2_and_starts_nothing(cli, args, named):
    for host in OWN_ARGS:
        stand_in(cli, host, "echo started")
    before = tree(cli.folder)

    done = cli(*args, code=2)

    assert named in done.stderr
    assert (done.stdout, tree(cli.folder)) == ("", before)


@each_host
@pytest.mark.parametrize("chosen", [None, "/nowhere/program"])
def test_a_missing_binary_exits_127_and_names_its_variable(cli, host, chosen):
    variable, before = f"PACTIVE_{host.upper()}_BIN", tree(cli.folder)

    done = cli(host, env={variable: chosen}, code=127)

    assert variable in done.stderr
    assert (done.stdout, tree(cli.folder)) == ("", before)


@each_host
def test_a_plan_needs_no_host_and_writes_nothing_at_all(cli, live, host):
    ops = live.assistants.add("ops", confirm=True)
    before = tree(cli.folder)

    shown = plan(cli, "--assistant", "ops", host, "--help")

    assert shown["argv"] == [host, *OWN_ARGS[host], "--help"]
    assert shown["env"]["PACTIVE_ASSISTANT"] == ops.id
    assert tree(cli.folder) == before


@each_host
def test_a_launch_writes_what_its_plan_lists_and_only_once(cli, host):
    stand_in(cli, host, "")
    home = cli.folder / "home"
    planned = {Path(each["path"]): each["bytes"] for each in plan(cli, host)["writes"]}

    cli(host)

    assert {path: path.stat().st_size for path in home.rglob("*") if path.is_file()} == planned
    assert all(path.is_relative_to(home / ".dsh/profiles/pactive") for path in planned)
    assert bool(planned) == (host == "dsh")
    assert plan(cli, host)["writes"] == []


def test_pactive_home_replaces_the_plugins_files(cli):
    own = shutil.copytree(PACKAGED, cli.folder / "own")
    (own / "dsh/plugin.mjs").write_text("// mine")
    stand_in(cli, "dsh", 'cat "$DSH_HOME/profiles/pactive/node_modules/pactive/dsh/plugin.mjs"')
    env = {"PACTIVE_HOME": "own"}

    assert plan(cli, "pi", env=env)["argv"] == ["pi", "-e", str(own / "pi/extension.mjs")]
    assert cli("dsh", env=env).stdout == "// mine"


@each_host
def test_a_pactive_home_without_the_files_is_refused_by_name(cli, host):
    stand_in(cli, host, "echo started")

    done = cli(host, env={"PACTIVE_HOME": str(cli.folder)}, code=1)

    assert "PACTIVE_HOME" in done.stderr
    assert (done.stdout, tree(cli.folder / "home")) == ("", {})


@each_host
def test_the_launcher_loads_neither_click_nor_msgspec(cli, host):
    stand_in(cli, host, "")

    imports = cli(host, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr

    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "pactive_cli.launcher" in loaded
    assert not loaded & {"click", "msgspec"}
