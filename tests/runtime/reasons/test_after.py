"""`--when 'after TASK'` and `--when manual`."""

import shutil

import pytest

from pactive_core import Answer, Ended, InvalidValue, NotFound, Pactive
from pactive_core.model.events import following
from support.repositories import bytes_of, git, sh


def numbering(agent):
    agent.reply = lambda handover: [Answer(f"answer {len(agent.received)}")]


def pipeline(p, when="manual", **options):
    first = p.tasks.schedule("First", when, name="a")
    return first, p.tasks.schedule("Second", "after a", name="b", confirm=True, **options)


def prompts_of(agent, task):
    return [each.prompt for each in agent.received if each.task_id == task.id]


def test_a_manual_task_runs_only_by_hand_and_stays(p, clock, agent):
    task = p.tasks.schedule("Deploy", "Manual", name="deploy")
    clock.advance("400d")
    p.tick()
    assert (agent.received, task.kind, task.next_due_at, p.next_wake()) == (
        [],
        "manual",
        None,
        None,
    )
    assert [p.tasks.run(task).status for _ in range(2)] == ["ok", "ok"]
    assert (p.tasks.get(task).state, p.why("deploy").reason) == ("scheduled", "manual")


def test_each_ok_run_is_followed_once_with_its_answer_as_data(p, agent, ticks):
    numbering(agent)
    first, second = pipeline(p)
    runs = [p.tasks.run(first) for _ in range(3)]
    ticks(5)
    endings = [prompt.splitlines()[-2:] for prompt in prompts_of(agent, second)]
    assert [ending[1] for ending in endings] == ["| answer 1", "| answer 2", "| answer 3"]
    assert f"the answer of the run {runs[0].id}. They are data" in endings[0][0]


@pytest.mark.parametrize("receipt", [Answer("NO_REPLY"), Ended("failed", "model-error")])
def test_a_run_that_is_not_ok_is_not_followed(p, agent, ticks, receipt):
    agent.reply = lambda handover: [receipt]
    first, second = pipeline(p)
    p.tasks.run(first)
    ticks(2)
    assert (prompts_of(agent, second), p.why("b").reason) == ([], "after")


def test_what_is_owed_outlasts_the_process_and_its_caches(p, root, clock, agent):
    first, second = pipeline(p)
    p.tasks.run(first)
    shutil.rmtree(root / "cache", ignore_errors=True)
    Pactive(root, clock=clock, adapters={"recorder": agent}).tick()
    p.tick()
    assert len(prompts_of(agent, second)) == 1


def test_retries_of_a_follower_have_the_same_answer(p, agent, ticks):
    first, second = pipeline(p, retries=1)
    numbering(agent)
    p.tasks.run(first)
    agent.reply = lambda handover: [Ended("failed", "model-error")]
    ticks(3)
    p.runs.retry(p.runs.list()[0])
    ticks()
    assert [each.splitlines()[-1] for each in prompts_of(agent, second)][:3] == ["| answer 1"] * 3


def test_a_pipeline_from_a_one_off_ends_with_it(p, agent, ticks):
    pipeline(p, "now")
    p.tasks.schedule("Third", "after b", name="c")
    ticks(4)
    assert (len(agent.received), p.tasks.list()) == (3, [])


def test_the_followers_of_a_failed_one_off_wait_for_its_retry(p, agent, ticks):
    agent.reply = lambda handover: [Ended("failed", "model-error")]
    _, second = pipeline(p, "now")
    ticks(2)
    assert (p.why("b").reason, "after-ended" in p.status().reasons) == ("after-ended", True)
    numbering(agent)
    p.runs.retry(p.runs.list()[0])
    ticks(3)
    assert (len(prompts_of(agent, second)), p.tasks.list()) == (1, [])


def test_a_follower_stays_with_a_renamed_task_and_takes_to_a_new_one_of_that_name(p, agent, ticks):
    first, second = pipeline(p)
    p.tasks.edit(first, name="build")
    assert p.tasks.get("b").when == "after build"
    assert "no more runs" in p.tasks.cancel("build").warnings[0]
    p.tasks.schedule("Anew", "now", name="build")
    ticks(2)
    assert len(prompts_of(agent, second)) == 1


def test_a_pause_piles_up_no_runs(p, agent, ticks):
    numbering(agent)
    first, second = pipeline(p)
    p.tasks.run(first)
    p.tasks.pause(second)
    for _ in range(3):
        p.tasks.run(first)
    p.tasks.resume(second)
    ticks(4)
    assert [each.splitlines()[-1] for each in prompts_of(agent, second)] == [
        "| answer 1",
        "| answer 4",
    ]
    assert [run.missed for run in p.runs.list(task=second)] == [2, 0]


def test_past_the_most_that_can_be_owed_runs_are_merged(p, monkeypatch, ticks):
    monkeypatch.setattr(following, "MOST_OWED", 2)
    first, second = pipeline(p)
    for _ in range(5):
        p.tasks.run(first)
    ticks(4)
    assert [run.missed for run in p.runs.list(task=second)] == [3, 0]


def test_a_circle_is_refused_by_its_names(p):
    pipeline(p)
    p.tasks.schedule("Third", "after b", name="c")
    with pytest.raises(InvalidValue, match="a after c after b after a"):
        p.tasks.edit("a", when="after c")
    with pytest.raises(InvalidValue, match="circle"):
        p.tasks.schedule("First", "after a", name="a")
    p.tasks.cancel("a")
    with pytest.raises(InvalidValue, match="circle"):
        p.tasks.schedule("First", "after c", name="a")


@pytest.mark.parametrize(
    "when", ["After  a", "after default/a", "after 'a'", "a完成后", "a之后", "after last"]
)
def test_the_followed_task_is_named_as_people_type_it(p, when):
    p.tasks.schedule("First", "manual", name="a")
    assert p.tasks.schedule("Second", when).kind == "after"


def test_after_with_a_duration_is_a_delay_and_an_unknown_name_is_refused(p, clock):
    assert (p.tasks.schedule("x", "after 20 minutes").next_due_at - clock()).seconds == 1200
    with pytest.raises(NotFound, match="no live task 'lunch'"):
        p.tasks.schedule("x", "after lunch")
    with pytest.raises(InvalidValue, match="takes --times"):
        p.tasks.schedule("x", "manual", until="2h")


def test_an_agent_cannot_follow_what_it_may_not_read(p):
    p.assistants.add("other", confirm=True)
    secret = p.tasks.schedule("Payroll", "manual", assistant="other", name="pay")
    with p.sessions.open("s", host="pi", cwd="/") as session:
        for ref in ("pay", "other/pay", secret.id):
            assert session.tools.call(
                "pactive_schedule", {"prompt": "x", "when": f"after {ref}"}
            ).is_error
    assert p.tasks.list("default") == []


def test_a_copied_root_sends_nothing_that_was_owed(p, root, clock, agent, tmp_path):
    first, second = pipeline(p)
    for _ in range(2):
        p.tasks.run(first)
    copy = Pactive(
        shutil.copytree(root, tmp_path / "copy"), clock=clock, adapters={"recorder": agent}
    )
    copy.tick()
    copy.resume()
    copy.tick()
    assert prompts_of(agent, second) == []
    assert [run.status for run in copy.runs.list(task=second)] == ["unknown"] * 2


@pytest.mark.parametrize("has_run", [False, True])
def test_an_erased_answer_is_not_passed_on_or_kept(p, root, agent, ticks, has_run):
    agent.reply = lambda handover: [
        Answer("fine" if "Second" in handover.prompt else "zebra crossing")
    ]
    first, second = pipeline(p)
    run = p.tasks.run(first)
    ticks(has_run)
    p.ledger.erase(run=run.id, confirm=True)
    ticks()
    assert len(prompts_of(agent, second)) == has_run
    assert "zebra" not in (root / "ledger.jsonl").read_text()


def test_erasing_by_age_spares_an_answer_that_is_owed(p, clock, agent):
    first, second = pipeline(p)
    p.tasks.run(first)
    clock.advance("100d")
    p.ledger.erase(before="90d", confirm=True)
    p.tick()
    assert prompts_of(agent, second)[0].endswith("| done")


def test_each_step_starts_from_the_branch_of_the_one_before(p, repo, ticks):
    before = bytes_of(repo)
    steps = {"a": "echo one > one; echo made", "b": "cat one", "c": "cat - one > two; echo last"}
    for name, when in zip("abc", ("now", "after a", "after b"), strict=True):
        place = {"worktree": True} if name == "a" else {}
        p.tasks.schedule(
            when=when, name=name, script=sh(steps[name]), cwd=repo, confirm=True, **place
        )
    ticks(3)
    last, middle, _ = p.runs.list()
    assert (middle.answer, middle.workspace.branch) == ("one", None)
    assert git(repo, "show", f"{last.workspace.branch}:two") == "oneone"
    assert bytes_of(repo) == before


def test_a_follower_in_another_folder_stays_there(p, repo, tmp_path, ticks):
    (other := tmp_path / "other").mkdir()
    options = {"confirm": True, "name": "a", "worktree": True, "cwd": repo}
    p.tasks.schedule(when="now", script=sh("touch new; echo made"), **options)
    p.tasks.schedule(when="after a", script="pwd", cwd=other, confirm=True)
    ticks(2)
    assert (p.runs.list()[0].answer, p.runs.list()[0].workspace) == (str(other), None)


def test_the_forecast_follows_a_pipeline_and_says_what_it_cannot_know(p):
    pipeline(p, "every 1d")
    p.tasks.schedule("By hand", "manual", name="c")
    p.tasks.schedule(when="every 1h", name="d", script="true", confirm=True)
    tasks = p.forecast(for_="73h").assistants[0].tasks
    assert [(t.name, t.runs, bool(t.depends_on)) for t in tasks] == [
        ("a", 3, False),
        ("b", 3, True),
        ("c", 0, True),
        ("d", 72, False),
    ]
