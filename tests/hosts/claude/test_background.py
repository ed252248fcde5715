"""A turn of ours in a Claude Code session leaves work in the background, and answers later."""

import psutil
import pytest

from support.drivers.claude import closed_run, history, run_of, use
from support.drivers.model import call, say
from support.ledger import events, wait_for

STARTED, REPORT = "Started the tests, will report", "The tests pass"
COMMAND_ENDED = "Background command"


@pytest.fixture
def start(claude):
    return lambda *argv, **options: claude(
        *(argv or ("pactive", "claude")), "--allowedTools=Bash", **options
    )


@pytest.fixture
def finished(cli):
    """The background command runs until this file exists."""
    return cli.folder / "project" / "finished"


def run_tests():
    command = "echo $$ > pid; until test -e finished; do sleep 0.1; done"
    return call("Bash", command=command, description="tests", run_in_background=True)


def wait_until_stopped(root):
    wait_for(lambda: any(STARTED in f.read_text() for f in root.glob("prompts/*.background")))


def test_the_answer_is_the_one_that_follows_the_background_command(p, root, model, start, finished):
    model.on(COMMAND_ENDED, say(REPORT))
    host = start()
    task = host.start("test-task", run_tests(), say(STARTED))
    host.terminal.wait_for(STARTED)
    wait_for(lambda: host.status() != "busy")
    assert run_of(p, task).state == "in-flight"

    finished.touch()

    run = host.outcome(task)
    assert (run.status, run.answer) == ("ok", REPORT)
    assert history(root, run) == ["claimed", "delivered", "answered", "outcome"]
    wait_for(lambda: not list((root / "prompts").iterdir()))
    host.assert_sent_once("test-task")


def test_a_command_that_ends_just_before_the_turn_is_still_heard_of(model, start, finished):
    def answer_late(request):
        shell = wait_for(lambda: (file := finished.with_name("pid")).exists() and file.read_text())
        finished.touch()
        wait_for(lambda: not psutil.pid_exists(int(shell)))
        return say(STARTED)

    model.on(COMMAND_ENDED, say(REPORT))
    host = start()

    run = host.outcome(host.start("test-task", run_tests(), answer_late))

    assert (run.status, run.answer) == ("ok", REPORT)


def test_the_answer_is_the_one_that_follows_a_sub_agent(model, start):
    def help_late(request):
        host.terminal.wait_for(STARTED)
        return say("helped")

    model.on("helper-job", help_late)
    model.on("<result>helped", say(REPORT))
    host = start()
    delegate = call("Agent", description="Help", prompt="helper-job")

    run = host.outcome(host.start("test-task", delegate, say(STARTED)))

    assert (run.status, run.answer) == ("ok", REPORT)


def test_work_that_the_model_stops_itself_is_not_waited_for(start):
    def stop_it(request):
        return call("TaskStop", task_id=request.results[0].split("ID: ")[1][:9])

    host = start()
    search, _ = use("TaskStop", prefix="")

    run = host.outcome(host.start("test-task", run_tests(), search, stop_it, say("Gave up")))

    assert (run.status, run.answer) == ("ok", "Gave up")


def test_the_persons_background_command_holds_no_run(start):
    host = start()
    host.chat("persons-turn", run_tests(), say("It runs"))

    host.assert_sent_once()


def test_a_prompt_during_the_wait_interrupts_the_run_and_keeps_what_it_said(root, start):
    host = start()
    task = host.start("test-task", run_tests(), say(STARTED))
    wait_until_stopped(root)

    host.chat("persons-turn", say("private answer"))

    run = host.outcome(task)
    assert (run.status, run.reason) == ("interrupted", "typed-into")
    assert STARTED in run.detail
    assert "private answer" not in str(events(root))


def test_with_no_monitor_the_final_answer_is_waited_for_too(
    p, cli, root, model, start, claude_env, finished
):
    cli("install", "claude", env=claude_env)
    (cli.folder / "home/.claude/skills/pactive/monitors/monitors.json").unlink()
    model.on("test-task", run_tests(), say(STARTED))
    model.on(COMMAND_ENDED, say(REPORT))
    host = start("claude", monitor=False)
    task = p.tasks.schedule("test-task", "now")
    host.chat("persons-turn", say("hello"))
    wait_until_stopped(root)

    finished.touch()

    run = closed_run(p, task)
    assert (run.status, run.answer) == ("ok", REPORT)
