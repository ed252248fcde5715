"""Exit codes, what an error says, and the command that a person can copy from it."""

import json
import subprocess

import pytest

from support.cli import PACTIVE
from support.ledger import events

AGENT = {"PACTIVE_RUN_ID": "r-0000000000", "PACTIVE_ASSISTANT": "ops"}


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("cancel nothing", 1, "pactive tasks"),
        ("runs show r-0000000000", 1, "r-0000000000"),
        ("why nothing", 1, "pactive assistant ls"),
        ("schedule x --when 10", 2, "no unit"),
        ("schedule x --when 1h --assistant opz", 2, "Did you mean 'ops'?"),
        ("schedule x", 2, "--when"),
        ("config set policy.hourlyLimt 3 --confirm", 2, "policy.hourlyLimit"),
        ("config set policy.hourlyLimit -1 --confirm", 2, "from 0"),
        ("assistant add ops --confirm", 2, "already"),
        ("pause", 2, "exactly one"),
        ("shedule", 2, "Did you mean 'schedule'?"),
        ("schedule caf\udce9 --when 1h", 2, "UTF-8"),
    ],
)
def test_a_mistake_gets_its_exit_code_and_cause_and_writes_nothing(
    cli, ops, root, line, code, said
):
    before = events(root)
    done = cli(*line.split(), code=code)
    assert said in done.stderr
    assert (done.stdout, events(root)) == ("", before)


@pytest.mark.parametrize(
    ("line", "exit_code", "code"),
    [("why nothing", 1, "not_found"), ("runs --limit many", 2, "invalid_value")],
)
def test_with_json_an_error_is_json_on_stderr(cli, line, exit_code, code):
    done = cli(*line.split(), "--json", code=exit_code)
    error = json.loads(done.stderr)["error"]
    assert (done.stdout, error["code"]) == ("", code)
    assert line.split()[-1] in error["message"]
    assert "pactive" in error["nextAction"]


def test_an_ambiguous_name_lists_the_ids(cli, ops):
    tasks = [ops.tasks.schedule("x", "1h", name="n", assistant=a) for a in ("ops", "default")]
    said = cli("cancel", "n", code=2).stderr
    assert [task.id in said for task in tasks] == [True, True]


def test_commands_that_read_or_are_refused_create_nothing(cli, root):
    for line in "tasks", "runs", "log", "doctor", "ledger verify", "tick --dry-run":
        cli(*line.split())
    cli("assistant", "add", "ops", code=2)
    assert not root.exists()


def test_stdout_that_cannot_be_written_is_an_error_without_a_traceback(cli, tmp_path):
    (tmp_path / "file").touch()
    with (tmp_path / "file").open() as read_only:
        process = cli.start("config", "get", stdout=read_only, stderr=subprocess.PIPE)
    assert process.communicate()[1].startswith(b"error: cannot write to stdout")
    assert process.returncode == 1


def test_without_confirm_the_command_to_copy_does_what_was_asked(cli, live, root, paste):
    role = "It's $HOME `x` \x1b[31m 你好"
    done = cli("assistant", "add", "运维 一", "--role", role, code=2)
    assert not root.exists()
    assert "\x1b" not in done.stderr

    paste(done.stderr.splitlines()[-1])

    assert live.assistants.get("运维 一").role == role


def test_an_agent_cannot_confirm_and_its_command_works_in_any_terminal(cli, ops, paste, tmp_path):
    args = "assistant", "bind", "ops", "--command", "cat", "--confirm"
    done = cli(*args, env={**AGENT, "PACTIVE_STATE_DIR": "state"}, code=2)
    assert "need_human_confirmation" in done.stderr
    assert ops.assistants.get("ops").target.command.argv[0] == "tail"

    paste(done.stderr.splitlines()[-1], env={"PACTIVE_STATE_DIR": None}, cwd=tmp_path / "home")

    command = ops.assistants.get("ops").target.command
    assert (command.argv, command.cwd) == (("cat",), str(tmp_path.resolve()))


def test_what_an_agent_may_not_schedule_a_person_can_for_the_same_assistant(cli, ops, paste):
    done = cli("schedule", "x", "--when", "1h", "--urgent", "--json", env=AGENT, code=2)
    error = json.loads(done.stderr)["error"]
    assert (error["code"], ops.tasks.list()) == ("need_human_confirmation", [])

    paste(error["nextAction"], env={"PACTIVE_STATE_DIR": None})

    [task] = ops.tasks.list()
    assert (task.assistant, task.urgent, task.by_agent) == ("ops", True, False)


def test_an_agents_command_means_the_same_files_in_another_folder(cli, ops, paste, tmp_path):
    (cli.folder / "pactive.toml").write_text("[assistants.declared]\n")
    done = cli("apply", env=AGENT, code=2)

    paste(done.stderr.splitlines()[-1], cwd=tmp_path / "home")

    assert ops.assistants.get("declared")


def in_shell(cli, line):
    env = {**cli.env, "P": PACTIVE}
    return subprocess.run(
        ["sh", "-c", line], env=env, cwd=cli.folder, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "line", ["$P assistant bind default --command cat --confirm", "PACTIVE_STATE_DIR=here $P tick"]
)
def test_a_working_folder_that_was_deleted_is_named(cli, line):
    done = in_shell(cli, f"mkdir gone && cd gone && rmdir ../gone && {line}")
    assert (done.returncode in (1, 2), "Traceback" in done.stderr) == (True, False)
    assert "folder" in done.stderr


def test_a_closed_stdin_is_an_empty_prompt(cli):
    done = in_shell(cli, "$P schedule - --when 1h <&-")
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "empty" in done.stderr
