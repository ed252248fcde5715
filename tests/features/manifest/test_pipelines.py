"""Scripts, prompt files, and tasks that name no time, in a file."""

import pytest

from pactive_core import InvalidValue, Pactive
from support.histories import lay_out, lines_of

pytestmark = pytest.mark.slow


def tasks(**whens):
    """A file of script tasks. `dev_x` is the task `x` of `dev`, and any other is one of `ops`."""
    return "".join(
        f"[assistants.{'dev' if key.startswith('dev_') else 'ops'}.tasks.{key.split('_')[-1]}]\n"
        f'script = "echo {key}"\nwhen = "{when}"\n'
        for key, when in whens.items()
    )


def answers(p):
    for _ in range(4):
        p.tick()
    return [run.answer for run in reversed(p.runs.list())]


BACKWARDS = tasks(ship="after dev/test", dev_test="after build", build="manual")


def test_a_task_may_follow_one_that_comes_later_or_under_another_assistant(p, apply, root):
    apply(BACKWARDS)
    before = lines_of(root)
    again = apply(BACKWARDS)
    assert (again.changes, again.warnings, lines_of(root)) == ((), (), before)
    assert apply(p.export().text, "export.toml").changes == ()
    p.tasks.run("build")
    assert answers(p) == ["build", "dev_test", "ship"]


def test_the_next_apply_finishes_one_that_was_cut_off_at_any_line(p, apply, root, clock, tmp_path):
    apply(BACKWARDS)
    lines = lines_of(root)
    for cut in range(1, len(lines)):
        lay_out(copy := tmp_path / f"cut-{cut}", b"".join(lines[:cut]))
        after_crash = Pactive(copy, clock=clock)
        after_crash.apply(tmp_path / "pactive.toml", confirm=True)
        assert after_crash.export() == p.export()


@pytest.mark.parametrize(
    "drift",
    [
        lambda p: p.tasks.cancel("build"),
        lambda p: p.tasks.cancel("test"),
        lambda p: p.tasks.edit("build", name="mine"),
        lambda p: p.tasks.edit("ship", when="after build"),
        lambda p: p.tasks.edit("ship", when="1h", prompt="Ship it", confirm=True),
    ],
)
def test_what_a_command_changed_is_put_back(p, apply, drift):
    apply(BACKWARDS)
    drift(p)
    assert apply(BACKWARDS).changes
    p.tasks.run("build")
    assert answers(p) == ["build", "dev_test", "ship"]


def test_a_pipeline_can_be_turned_around(p, apply):
    apply(tasks(a="manual", b="after a", c="after b"))
    apply(tasks(a="after b", b="after c", c="manual"))
    p.tasks.run("c")
    assert answers(p) == ["c", "b", "a"]


def test_a_follower_goes_along_when_its_first_task_moves(p, apply):
    apply(tasks(a="manual", b="after a"))
    done = apply(tasks(dev_a="manual", b="after a"))
    assert (done.changes[-1].after, done.warnings) == ({"when": "after dev/a"}, ())


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (tasks(a="after a"), r"tasks\.a\.when: .*circle: a after a"),
        (tasks(a="after b", b="after c", c="after a"), r"\.when: .*circle: .*a after b"),
        (tasks(a="after dev/b", dev_b="after ops/a"), r"\.when: .*circle"),
        (tasks(a="after nothing"), r"tasks\.a\.when: there is no live task 'nothing'"),
        (tasks(a="after 5 minuts"), r"tasks\.a\.when: "),
        (tasks(a="manual") + 'until = "3d"', r"tasks\.a\.until: "),
        (tasks(a="manual") + 'grace = "soon"', r"tasks\.a\.grace: "),
        (tasks(a="manual") + 'notify = "often"', r"tasks\.a\.notify: "),
        (tasks(a="manual") + 'prompt = "Go"', r"tasks\.a: .*one of"),
        ('[assistants.ops.tasks.a]\nwhen = "manual"', r"tasks\.a: .*one of"),
        ('[assistants.ops.tasks.a]\nwhen = "manual"\nprompt = " "', r"tasks\.a\.prompt: "),
        ('[assistants.ops.tasks.a]\nwhen = "1h"\npromptFile = "gone"', r"a\.promptFile: "),
    ],
)
def test_a_mistake_is_named_by_its_key(apply, root, text, said):
    with pytest.raises(InvalidValue, match=said):
        apply(text)
    assert not root.exists()


def test_a_task_cannot_leave_while_an_entry_follows_it(p, apply):
    apply(tasks(a="manual", b="after a"))
    with pytest.raises(InvalidValue, match=r"tasks\.b\.when: there is no live task 'a'"):
        apply(tasks(b="after a"))


def test_a_persons_follower_is_named_when_its_first_task_leaves_and_is_not_exported(p, apply):
    apply(tasks(a="manual"))
    p.tasks.schedule("Go", "after a", assistant="ops", name="mine")
    p.tasks.schedule("Go", "after mine", assistant="ops")
    assert apply("[assistants.ops]").warnings[0].endswith("named a again: mine")
    exported = p.export()
    assert ("tasks" in exported.text, len(exported.warnings)) == (False, 2)


def test_a_pipeline_from_a_one_off_runs_once_for_each_time_that_the_file_gives(p, apply):
    once = tasks(b="after a", a="now")
    apply(once)
    assert answers(p) == ["a", "b"]
    assert apply(once).changes == ()
    assert "is not made" in apply(once + tasks(c="after a")).warnings[0]
    assert len(apply(tasks(b="after a", a="2h")).changes) == 2


def test_after_a_duration_is_a_delay_from_the_first_apply(p, apply, clock):
    apply(tasks(a="after 20 minutes"))
    clock.advance("20m")
    assert apply(tasks(a="after 20 minutes")).changes == ()
    assert answers(p) == ["a"]


def test_tasks_with_no_times_never_collide(p, write):
    outbound = tasks(a="manual", b="manual", c="after a", d="after a").replace(
        "when", 'outbound = true\ndone = "true"\nwhen'
    )
    assert p.plan(write(outbound)).problems == ()


def test_paths_start_from_the_files_folder_and_each_kind_of_prompt_replaces_another(
    p, apply, write, tmp_path
):
    (tmp_path / "team").mkdir()
    write("From a file.", "team/job.md")
    write("echo From a script.", "team/job.sh")
    head = '[assistants.ops]\ntarget.command = "cat"\n[assistants.ops.tasks.job]\nwhen = "manual"\n'
    for line, said in [
        ('promptFile = "job.md"', "From a file."),
        ('script = "sh job.sh"', "From a script."),
        ('prompt = "Inline."\nonChange = "cat job.md"', "Inline."),
        ('promptFile = "job.md"', "From a file."),
    ]:
        apply(head + line, "team/pactive.toml")
        assert p.plan(write(p.export().text)).changes == ()
        assert said in p.tasks.run("job").answer
