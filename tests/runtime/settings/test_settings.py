"""Settings reach the target, and no run is sent with one ignored."""

import json
import sys

import pytest

from pactive_core import ConfirmationRequired, Ended, InvalidValue, Pactive, RunSettings


def test_a_tasks_settings_win_over_its_bindings_until_they_are_cleared(p, agent):
    p.assistants.bind("default", adapter="able", model="big", max_cost="$2", confirm=True)
    task = p.tasks.schedule("x", "every 1h", model="small", access="read", confirm=True)
    p.tasks.run(task)
    p.tasks.run(p.tasks.edit(task, model=None))
    assert [each.settings for each in agent.received] == [
        RunSettings("read", model, max_cost=2) for model in ("small", "big")
    ]


@pytest.mark.parametrize(
    ("key", "typed", "stored"),
    [
        *(("max_tokens", each, 200_000) for each in ("200k", "200 K", "200,000", 200_000, ".2m")),
        ("max_tokens", "1.5M tokens", 1_500_000),
        *(("max_cost", each, 2) for each in ("$2", "2$", "2.00 USD", "＄２", 2, 2.0)),
        ("max_cost", "2,000", 2000),
        ("max_cost", 1e-05, 0.00001),
        ("access", " Read", "read"),
    ],
)
def test_values_are_read_as_people_type_them(p, key, typed, stored):
    assert getattr(p.tasks.schedule("x", "1h", confirm=True, **{key: typed}), key) == stored


@pytest.mark.parametrize(
    ("key", "typed"),
    [
        *(("max_tokens", each) for each in ("0", -1, "1.5", "1,5", "$2", "", "9" * 5000)),
        *(("max_cost", each) for each in ("0,500", "€2", "", 0, float("nan"), float("inf"))),
        *((key, each) for key in ("model", "base") for each in ("", "--force", "a\nb")),
        *(("workdir", each) for each in ("", "/no/such/folder", "a\0b")),
        ("access", "all"),
    ],
    ids=lambda each: f"{each!r:.20}",
)
def test_a_bad_value_is_refused_by_its_flag(p, key, typed):
    with pytest.raises(InvalidValue, match=f"--{key.replace('_', '-')} takes"):
        p.tasks.schedule("x", "1h", confirm=True, **{key: typed})


@pytest.mark.parametrize("given", [{"access": "write"}, {"setup": "true"}])
def test_what_lets_commands_run_needs_a_confirmation(p, given):
    with pytest.raises(ConfirmationRequired, match=f"change --{min(given)}"):
        p.tasks.schedule("x", "1h", **given)


@pytest.mark.parametrize(
    "given", [{"access": "read"}, {"model": "m"}, {"max_tokens": 9}, {"max_cost": 9}], ids=min
)
def test_what_a_command_cannot_apply_is_refused_on_both_sides(p, given):
    flag = f"--{min(given).replace('_', '-')} .*the command target"
    with pytest.raises(InvalidValue, match=flag):
        p.assistants.bind("default", command="cat", confirm=True, **given)
    p.assistants.bind("default", command="cat", access="write", confirm=True)
    with pytest.raises(InvalidValue, match=flag):
        p.tasks.schedule("x", "1h", confirm=True, **given)
    assert p.tasks.list() == []
    task = p.tasks.schedule("x", "1h")
    with pytest.raises(InvalidValue, match=flag):
        p.tasks.edit(task, confirm=True, **given)


def test_a_conflict_or_a_target_with_no_folder_is_refused(p):
    with pytest.raises(InvalidValue, match="its option sets the model"):
        p.assistants.bind("default", adapter="able", options={"model": 1}, model="m", confirm=True)
    with pytest.raises(InvalidValue, match="starts no command in a folder"):
        p.tasks.schedule("x", "1h", worktree=True)


def test_a_run_waits_for_a_target_that_applies_its_settings_and_others_pass_it(p, agent):
    held = p.tasks.schedule("held", "now", name="held", model="m")
    p.tasks.schedule("free", "now")
    bound = p.assistants.bind("default", adapter="able", options={"model": 1}, confirm=True)
    assert "the task held will wait, since its option sets the model" in bound.warnings
    p.tick()
    p.tick()
    assert agent.texts == ["free"]
    assert p.tasks.get(held).reason == p.why("held").reason == "settings"
    assert "its option sets the model" in p.why("held").detail
    assert "settings" in p.status().reasons
    p.assistants.bind("default", adapter="able", confirm=True)
    p.tick()
    assert agent.texts == ["free", "held"]


def test_the_outbox_gives_out_no_run_with_settings(p):
    p.assistants.unbind("default", confirm=True)
    task = p.tasks.schedule("held", "now", max_cost=1)
    free = p.tasks.schedule("free", "now", in_place=True)
    assert "it will be held (settings): the outbox cannot apply --max-cost" in task.warnings
    taken = p.outbox.take()
    p.outbox.answer(taken, "done")
    assert (taken.task_id, p.outbox.take(), p.why(task.id).reason) == (free.id, None, "settings")


def test_a_dry_run_tells_the_runs_that_would_go_from_those_that_would_wait(p):
    held = p.tasks.schedule("held", "now", model="m")
    free = p.tasks.schedule("free", "now", max_tokens=9)
    p.assistants.bind("default", adapter="able", options={"model": 1}, confirm=True)
    steps = {(event.task_id, event.type) for event in p.tick(dry_run=True).events}
    assert {(held.id, "queued"), (free.id, "claimed")} <= steps


def test_a_run_that_has_waited_an_hour_for_its_settings_gives_an_alert(p, clock, tmp_path):
    p.notify.set(["tee", "-a", str(told := tmp_path / "told")], confirm=True)
    p.tasks.schedule("held", "now", model="m")
    p.assistants.bind("default", command="cat", confirm=True)
    for _ in range(3):
        p.tick()
        clock.advance("61m")
    assert told.read_text().count("nowhere to go") == 1


def test_a_bindings_settings_keep_nothing_from_a_live_session(p):
    p.assistants.bind("default", adapter="able", command="cat", access="write", confirm=True)
    with p.sessions.open("s", host="pi", cwd="/") as session:
        session.tools.call("pactive_schedule", {"prompt": "Stretch", "when": "now"})
        assert "Stretch" in session.take().prompt


def test_set_up_that_no_run_would_have_gives_a_warning(p):
    p.assistants.bind("default", adapter="able", command="cat", confirm=True)
    task = p.tasks.schedule("x", "1h", setup="true", confirm=True)
    assert "--setup will do nothing" in str(task.warnings)
    assert "will do nothing" not in str(p.tasks.edit(task, access="write", confirm=True).warnings)


def test_the_env_file_of_set_up_is_secret_to_other_processes_too(p, root, tmp_path):
    (file := tmp_path / "env").write_text("NPM_TOKEN=h8Qz71kLw0pXv4\n")
    p.assistants.bind("default", command="cat", confirm=True)
    p.tasks.schedule("x", "1h", setup="true", env_file=file, confirm=True)
    assert "h8Qz" not in Pactive(root).tasks.schedule("Use h8Qz71kLw0pXv4", "1h").prompt


def test_a_retry_has_the_settings_of_its_ended_task(p, agent):
    agent.reply = lambda handover: [Ended("failed", "broke")]
    run = p.tasks.run(p.tasks.schedule("x", "now", access="read", confirm=True))
    assert p.tasks.list() == []
    p.runs.retry(run)
    p.tick()
    assert [each.settings.access for each in agent.received] == ["read", "read"]


def test_the_turn_and_its_tests_run_in_the_workdir_and_follow_it(p, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    (program := tmp_path / "agent.sh").write_text("#!/bin/sh\ntouch worked; pwd\n")
    program.chmod(0o755)
    p.assistants.bind("default", command="./agent.sh", cwd=tmp_path, confirm=True)
    task = p.tasks.schedule("x", "every 1h", done="test -e worked", confirm=True)
    for folder in (first, second):
        folder.mkdir()
        run = p.tasks.run(p.tasks.edit(task, workdir=folder, confirm=True))
        assert (run.status, run.answer) == ("ok", str(folder))
    p.tasks.edit(task, done="test -e agent.sh", cwd=tmp_path, confirm=True)
    assert p.tasks.run(p.tasks.edit(task, workdir=first)).status == "noop"


def test_a_run_waits_while_its_workdir_is_missing(p, tmp_path):
    (folder := tmp_path / "work").mkdir()
    p.assistants.bind("default", command=[sys.executable, "-Sc", "print(1)"], confirm=True)
    task = p.tasks.schedule("x", "now", workdir=folder, check="true", confirm=True)
    folder.rmdir()
    p.tick()
    assert f"--workdir {folder} is missing" in p.why(task.id).detail
    folder.mkdir()
    p.tick()
    assert [run.status for run in p.runs.list()] == ["ok"]


MANIFEST = """
[assistants.default.target]
adapter = "able"
command = "cat"
access = "write"
maxCost = "$2"
inPlace = true
setup = "make"
options = { model = "n" }

[assistants.default.tasks.fix]
prompt = "x"
when = "every 1h"
maxTokens = "1.5M"
workdir = "work"
worktree = true
base = "main"
done = "true"
"""


def test_a_manifest_sets_and_clears_settings_and_its_export_is_no_change(p, tmp_path):
    (tmp_path / "work").mkdir()
    (file := tmp_path / "pactive.toml").write_text(MANIFEST)
    p.apply(file, confirm=True)
    task, bound = p.tasks.get("fix"), p.assistants.get("default").target.settings
    assert (task.max_tokens, task.workdir) == (1_500_000, str(tmp_path / "work"))
    assert (bound.max_cost, bound.worktree, bound.setup.argv) == (2, False, ("make",))
    file.write_text(p.export().text)
    assert p.plan(file).changes == ()
    file.write_text(MANIFEST.replace('base = "main"', ""))
    step = p.apply(file, confirm=True).changes[-1]
    assert (step.before, step.after) == ({"base": "main"}, {"base": None})


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ('"1.5M"', '"lots"', "tasks.fix.maxTokens: --max-tokens takes"),
        ('"work"', '"gone"', "tasks.fix.workdir: it takes a folder"),
        ('adapter = "able"', "", "default.target: --max-cost cannot"),
        ('command = "cat"', "", "target: --setup cannot"),
        ('base = "main"', 'model = "m"', "tasks.fix: its option sets the model"),
        ("worktree = true", "worktree = true\ninPlace = true", "contradict"),
    ],
)
def test_a_manifest_with_a_bad_setting_is_refused_at_its_key(p, tmp_path, old, new, error):
    (tmp_path / "work").mkdir()
    (file := tmp_path / "pactive.toml").write_text(MANIFEST.replace(old, new))
    with pytest.raises(InvalidValue, match=error):
        p.apply(file, confirm=True)
    assert p.tasks.list() == []


@pytest.mark.slow
def test_the_commands_set_show_and_clear_settings(cli):
    cli("assistant", "bind", "default", "--command=cat", "--access=write", "--confirm")
    assert "--access write" in cli("assistant", "show", "default").stdout
    made = cli("schedule", "x", "--when=1h", "--name=fix", "--worktree", "--base=main")
    assert "It has: --worktree --base main" in made.stdout + made.stderr
    task = json.loads(cli("edit", "fix", "--in-place", "--json").stdout)
    assert (task["worktree"], task["inPlace"], task["base"]) == (False, True, "main")
    task = json.loads(cli("edit", "fix", "--in-place", "none", "--base", "none", "--json").stdout)
    assert (task["worktree"], task["inPlace"], task["base"]) == (False, False, None)


def test_binding_again_keeps_the_settings_and_names_what_it_drops(p, tmp_path):
    (file := tmp_path / "env").write_text("A=1\n")
    first = {"access": "write", "model": "big", "setup": "make deps"}
    p.assistants.bind("default", adapter="able", command="cat", confirm=True, **first)
    again = p.assistants.bind("default", adapter="able", command="wc", env_file=file, confirm=True)
    kept = again.target.settings
    assert (kept.access, kept.model, kept.setup.argv) == ("write", "big", ("make", "deps"))
    assert kept.setup.env_file == str(file)
    other = p.assistants.bind("default", command="cat", setup=None, confirm=True)
    assert other.target.settings == RunSettings("write")
    assert "no longer has --model big" in other.warnings[0]
    assert f"no longer has --env-file {file}" in other.warnings[1]


def test_a_kept_setting_that_the_new_target_cannot_apply_is_refused_until_cleared(p, cli):
    p.assistants.bind("default", adapter="able", access="read", confirm=True)
    with pytest.raises(InvalidValue, match="read") as refused:
        p.assistants.bind("default", command="cat", confirm=True)
    assert "keeps --access from its last binding" in str(refused.value)
    bind = ("assistant", "bind", "default", "--command=cat", "--confirm")
    assert "It has: --worktree" in cli(*bind, "--access", "none", "--worktree").stderr
    assert "It has" not in cli(*bind, "--worktree", "none").stderr
