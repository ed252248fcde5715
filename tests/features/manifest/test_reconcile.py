import pytest

from pactive_core import ConfirmationRequired, InvalidValue, Pactive, PersonRequired
from support.histories import lay_out, lines_of

REPORT = '[assistants.ops.tasks.report]\nprompt = "Report"\nwhen = "every 1h"\n'
TEAM = f"""
timezone = "Europe/Berlin"
policy.hourlyLimit = 6
[assistants.ops]
role = "Be brief."
enabled = true
policy.quietHours = "23:00-06:00"
target.command = "cat"
{REPORT}
[assistants.dev.tasks.review]
prompt = "Review"
when = "every day at 9:00"
until = "30d"
check = "true"
"""


def task(timing, prompt="Do it"):
    return f'[assistants.ops.tasks.job]\nprompt = "{prompt}"\n{timing}\n'


def steps(plan):
    return [" ".join(filter(None, (s.action, s.kind, s.assistant, s.name))) for s in plan.changes]


def test_a_plan_lists_what_would_be_made_and_writes_nothing(p, write, root):
    assert steps(p.plan(write(TEAM))) == [
        "change config timezone",
        "change config policy.hourlyLimit",
        "create assistant ops",
        "change config ops policy.quietHours",
        "create target ops",
        "create task ops report",
        "create assistant dev",
        "create task dev review",
    ]
    with pytest.raises(ConfirmationRequired):
        p.apply(write(TEAM))
    assert not root.exists()


def test_a_second_apply_writes_nothing_even_from_another_shell(apply, root, clock, monkeypatch):
    apply(TEAM)
    before = lines_of(root)
    clock.advance("3h")
    monkeypatch.setenv("PATH", "/somewhere/else")
    assert apply(TEAM).changes == ()
    assert lines_of(root) == before


def test_a_task_keeps_its_id_and_next_time_when_its_prompt_changes(p, apply, clock):
    apply(REPORT)
    [old] = p.tasks.list()
    clock.advance("20m")
    [step] = apply(REPORT.replace("Report", "Tell")).changes
    assert (step.before, step.after) == ({"prompt": "Report"}, {"prompt": "Tell"})
    assert [(t.id, t.next_due_at) for t in p.tasks.list()] == [(old.id, old.next_due_at)]


def test_a_plan_id_holds_until_the_file_or_the_set_up_changes(p, write, clock, root):
    text = TEAM + task('when = "10m"')
    plan_id = p.plan(write(text)).plan_id
    clock.advance("2d")
    with pytest.raises(InvalidValue, match="no longer"):
        p.apply(write(text.replace("10m", "11m")), plan_id=plan_id, confirm=True)
    assert not root.exists()
    p.config.set("policy.hourlyLimit", 9, confirm=True)
    with pytest.raises(InvalidValue, match="no longer"):
        p.apply(write(text), plan_id=plan_id, confirm=True)
    p.config.unset("policy.hourlyLimit", confirm=True)
    assert p.apply(write(text), plan_id=plan_id, confirm=True).plan_id == plan_id


@pytest.mark.parametrize(
    "timing",
    [
        'when = "10m"',
        "when = 2027-01-01T00:10:00",
        'when = "every 10m"\ntimes = 1',
        'when = "every 10m"\nuntil = "15m"',
    ],
)
def test_a_task_that_has_run_its_course_is_never_made_again(p, apply, clock, timing):
    apply(task(timing))
    clock.advance("10m")
    delivery = p.outbox.take("ops")
    assert apply(task(timing)).changes == ()
    p.outbox.answer(delivery.id, "done")
    for text in task(timing), task(timing, "Reworded"), task(f'{timing}\ntz = "America/Denver"'):
        assert apply(text).changes == ()
    clock.advance("2d")
    assert (p.outbox.take("ops"), p.tasks.list()) == (None, [])


def test_a_finished_task_runs_again_when_the_file_gives_it_a_new_time(p, apply):
    apply(task('when = "now"'))
    p.outbox.answer(p.outbox.take("ops").id, "done")
    assert steps(apply(task('when = "1h"'))) == ["create task ops job"]


def test_a_time_in_the_past_is_a_warning_and_stops_nothing_else(p, apply, clock):
    text = task('when = "2027-01-01T09:00"')
    apply(text)
    p.tasks.edit("job", when="3d")
    clock.advance("1d")
    done = apply(text + REPORT)
    assert steps(done) == ["create task ops report"]
    assert done.warnings == ("the task job of ops lies in the past, and is left as it is",)


@pytest.mark.slow
def test_the_next_apply_finishes_one_that_was_cut_off_at_any_line(p, apply, root, clock, tmp_path):
    changed = REPORT.replace("1h", "2h") + task('when = "10m"')
    for version, text in enumerate((TEAM, changed, "")):
        start = len(lines_of(root)) if version else 1
        apply(text)
        lines = lines_of(root)
        assert len(lines) > start + 2
        for cut in range(start, len(lines)):
            copy = tmp_path / f"cut-{version}-{cut}"
            lay_out(copy, b"".join(lines[:cut]))
            after_crash = Pactive(copy, clock=clock)
            after_crash.apply(tmp_path / "pactive.toml", confirm=True)
            assert after_crash.export() == p.export()


@pytest.mark.parametrize(
    "drift",
    [
        lambda p: p.tasks.edit("report", prompt="Other", when="every 5m", priority=3),
        lambda p: p.tasks.edit("report", name="mine"),
        lambda p: p.tasks.edit("review", until=None, check=None, confirm=True),
        lambda p: p.tasks.cancel("report"),
        lambda p: p.config.set("policy.hourlyLimit", 99, confirm=True),
        lambda p: p.assistants.disable("ops", confirm=True),
        lambda p: p.assistants.unbind("ops", confirm=True),
        lambda p: p.assistants.rename("ops", "crew", confirm=True),
        lambda p: p.assistants.remove("dev", confirm=True),
    ],
)
def test_what_a_command_changed_is_put_back(p, apply, drift):
    apply(TEAM)
    declared = p.export()
    drift(p)
    assert apply(TEAM).changes
    assert p.export() == declared


def test_a_file_removes_only_what_it_declared(p, apply):
    apply(TEAM)
    p.tasks.schedule("Mine", "every 1d", assistant="ops", name="mine")
    p.config.set("policy.cooldownSeconds", 5, confirm=True)
    assert apply("").warnings == (
        "ops stays, since it has tasks or a target from elsewhere. "
        "To remove it: pactive assistant rm ops --confirm",
    )
    assert [t.name for t in p.tasks.list()] == ["mine"]
    assert [(a.name, a.target) for a in p.assistants.list()] == [("ops", None)]
    assert p.config.get("policy.hourlyLimit").value == 15
    assert p.config.get("policy.cooldownSeconds").value == 5


def test_tasks_follow_the_machines_zone_once_the_file_names_none(p, apply):
    apply(f'timezone = "Asia/Tokyo"\n{REPORT}')
    apply(REPORT)
    assert [t.timezone for t in p.tasks.list()] == ["UTC"]


def test_two_files_share_an_assistant_and_each_keeps_to_its_own(p, apply):
    apply(TEAM)
    alone = p.export()
    assert steps(apply(task('when = "@daily"'), "more.toml")) == ["create task ops job"]
    assert apply(TEAM).changes == ()
    assert steps(apply("", "more.toml")) == ["remove task ops job"]
    assert p.export() == alone


def test_a_role_that_the_file_drops_is_cleared(apply):
    apply(TEAM)
    [step] = apply(TEAM.replace('role = "Be brief."', "")).changes
    assert (step.before, step.after) == ({"role": "Be brief."}, {"role": None})


def test_a_one_off_that_two_files_declare_runs_once(p, apply):
    apply(task('when = "1m"'))
    assert "taken over" in apply(task('when = "now"'), "more.toml").warnings[0]
    p.outbox.answer(p.outbox.take("ops").id, "done")
    assert apply(task('when = "1m"')).changes == ()


def test_an_agent_cannot_change_what_a_file_declared(p, apply, monkeypatch):
    apply(TEAM)
    monkeypatch.setenv("PACTIVE_SESSION_ID", "s1")
    monkeypatch.setenv("PACTIVE_ASSISTANT", "ops")
    for attempt in (
        lambda: p.tasks.edit("report", prompt="Other"),
        lambda: p.tasks.cancel("report"),
        lambda: p.tasks.pause("report"),
        lambda: p.tasks.schedule("Other", "1h", name="report"),
        lambda: apply(""),
    ):
        with pytest.raises(PersonRequired):
            attempt()


def test_a_one_off_that_was_cancelled_in_flight_is_not_made_again(p, apply):
    apply(task('when = "now"'))
    assert p.outbox.take()
    p.tasks.cancel(p.tasks.list()[0].id)
    assert apply(task('when = "now"')).changes == ()


def test_a_file_that_was_moved_still_removes_what_leaves_it(p, apply, tmp_path):
    apply(REPORT, "old.toml")
    (tmp_path / "old.toml").unlink()
    apply(REPORT)
    apply("[assistants.ops]\n")
    assert p.tasks.list() == []


@pytest.mark.parametrize("timing", ['when = "1h"', 'when = "every 1h"\ntimes = 1\nuntil = "30d"'])
def test_an_export_does_not_bring_a_finished_task_back(p, apply, timing):
    apply('[assistants.ops]\ntarget.command = "cat"\n' + task(timing))
    exported = p.export().text
    assert p.tasks.run(p.tasks.list()[0].id).status == "ok"

    assert apply(exported).changes == ()
    assert p.tasks.list() == []


def test_a_command_that_cannot_work_is_warned_of_when_it_is_new(apply):
    text = '[assistants.ops]\ntarget.command = "nosuchprog"\n' + task(
        'when = "1h"\ncheck = "grep red log | wc"'
    )
    warnings = "\n".join(apply(text).warnings)
    assert "the target of ops: there is no executable nosuchprog" in warnings
    assert "the task job of ops: it runs without a shell" in warnings
    assert not [each for each in apply(text).warnings if "shell" in each or "nosuchprog" in each]
