"""`cancel` prints the command that brings a recurring task back."""

import pytest


def cancel_and_restore(cli, paste, live, task):
    """Return the task's definition before it is cancelled, and once it is back."""

    def definition():
        report = live.tasks.report("last")
        return report.assistant, report.prompt, report.when, report.paused, report.flags

    before = definition()
    command = cli("cancel", task.id).stderr.partition("To bring it back:\n")[2]
    assert live.tasks.list() == []
    paste(command, cwd="/")
    return before, definition()


@pytest.mark.slow
@pytest.mark.parametrize(
    "prompt",
    ['It\'s $HOME; `date` "now"!\n第二行\n', "--help", "tab\t\x1b[2J", "-", "x" * 110_000],
    ids=["quotes", "option", "controls", "dash", "long"],
)
def test_any_prompt_comes_back(cli, paste, ops, prompt):
    task = ops.tasks.schedule(prompt, "0 9 * * 1-5", assistant="ops", name="早报 $x")
    before, after = cancel_and_restore(cli, paste, ops, task)
    assert before == after


def test_every_option_and_a_pause_come_back(cli, paste, ops, tmp_path):
    (env_file := tmp_path / "my env").write_text("A=b\n")
    task = ops.tasks.schedule(
        "Look",
        "every day at 9:00",
        assistant="ops",
        confirm=True,
        tz="Asia/Tokyo",
        grace="90m",
        until="30d",
        times=4,
        timeout="5m",
        priority=-3,
        urgent=True,
        retries=2,
        expect="2d",
        outbound=True,
        check=["sh", "-c", "test -e 'a b'"],
        cwd=tmp_path,
        env_file=env_file,
        in_place=True,
        workdir=cli.folder / "home",
    )
    ops.tasks.edit(task, done="true", cwd="/usr", confirm=True)
    ops.tasks.pause(task)

    before, after = cancel_and_restore(cli, paste, ops, task)

    assert before == after
    assert len(before[-1]) == 16
    *_, stored = (event.task.tests for event in ops.ledger.events() if event.type == "scheduled")
    assert (stored.done.cwd, stored.done.env_file) == ("/usr", None)


def test_it_comes_back_with_the_runs_that_it_had_left(cli, paste, ops):
    task = ops.tasks.schedule("Look", "every 1h", assistant="ops", times=3)
    ops.tasks.run(task)
    _, after = cancel_and_restore(cli, paste, ops, task)
    assert after[-1]["--times"] == 2


def test_a_declared_task_comes_back_from_its_file(cli, paste, live):
    file = cli.folder / "pactive.toml"
    file.write_text('[assistants.ops.tasks.look]\nprompt = "Look"\nwhen = "every 1h"\n')
    live.apply(file, confirm=True)
    before, after = cancel_and_restore(cli, paste, live, live.tasks.get("look"))
    assert before == after
    assert live.tasks.get("look").declared_in == str(file)


def test_there_is_none_for_a_one_off_or_where_an_agent_would_see_a_command(ops):
    assert ops.tasks.cancel(ops.tasks.schedule("Look", "1h")).restore_command is None
    task = ops.tasks.schedule("Look", "every 1h", assistant="ops", check="true", confirm=True)
    agent = ops.as_agent(assistant="ops")
    assert agent.tasks.report(task).flags["--check"] is True
    assert agent.tasks.cancel(task).restore_command is None


@pytest.mark.slow
def test_a_script_that_follows_a_task_comes_back_with_the_end_of_its_pause(cli, paste, live):
    live.tasks.schedule("Look", "manual", name="look")
    task = live.tasks.schedule(when="after look", script="echo 'a b'", cwd="/usr", confirm=True)
    live.tasks.edit(task, check="true", cwd="/", confirm=True)
    end = live.tasks.pause(task, until="3d").paused_until
    paste(live.tasks.cancel(task).restore_command)
    back = live.tasks.report("last")
    assert (back.when, back.paused_until) == ("after look", end)
    assert (back.flags["--script"], back.flags["--check"]) == ("echo 'a b'", "true")
