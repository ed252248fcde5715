"""The board: each task's days, what is running, and what needs a person."""

import random
import shutil
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from pactive_core import LimitExceeded, Pactive
from support.agents import lift_limits
from support.repositories import git, home_fixture, repo_fixture, sh  # noqa: F401


def close(p, task, how, cost=None):
    """Send a task's run now, and close it with an answer, or as failed."""
    p.tasks.run(task)
    run = p.outbox.take()
    (p.outbox.fail if how == "fail" else p.outbox.answer)(run, how, usage={"cost": cost})
    return run.id


def needs(p, kind, **options):
    return [each for each in p.board(**options).needs if each.kind == kind]


@pytest.fixture(autouse=True)
def _in_utc_without_limits(p):
    lift_limits(p)
    p.config.set("timezone", "UTC", confirm=True)


def test_each_day_has_a_mark_for_its_runs_and_the_row_their_cost(p, clock):
    task = p.tasks.schedule("Look", "every 400d", name="look")
    close(p, task, "too long ago", cost=9)
    for day in ["fine", "NO_REPLY"], ["NO_REPLY"], ["fail", "fine"], ["fail"], [], ["fine"]:
        clock.advance("1d")
        for how in day:
            close(p, task, how, cost=0.5)

    [row] = p.board("5d").rows

    assert row.marks == ("ok", "quiet", "mixed", "failed", "none", "ok")
    assert (row.task.name, row.last_status, row.last_closed_at) == ("look", "ok", clock())
    assert row.cost == 7 * 0.5


@pytest.mark.parametrize("zone", ["Asia/Kathmandu", "America/Santiago", "Europe/London"])
@pytest.mark.slow
def test_the_marks_are_those_of_the_runs_in_any_zone_with_or_without_the_index(p, clock, zone):
    clock.set("2027-03-24T00:00:00Z")  # Two of these zones change their clocks within two weeks.
    p.config.set("timezone", zone, confirm=True)
    task, chance = p.tasks.schedule("Look", "every 400d"), random.Random(zone)
    seen = {}
    for _ in range(90):
        clock.advance(timedelta(minutes=chance.choice([5, 45, 180, 900])))
        how = chance.choice(["fail", "fine " * 150, "fine " * 150])
        close(p, task, how)
        seen.setdefault(clock().astimezone(ZoneInfo(zone)).date(), set()).add(how[:4])
    marks = {(): "none", ("fail",): "failed", ("fine",): "ok", ("fail", "fine"): "mixed"}

    board = p.board("14d")

    assert board.rows[0].marks == tuple(marks[(*sorted(seen.get(d, ())),)] for d in board.days)
    shutil.rmtree(f"{p.state_dir}/cache")
    assert Pactive(p.state_dir, clock=clock).board("14d") == board


def test_a_failure_stands_until_its_task_succeeds(p, clock):
    task = p.tasks.schedule("Look", "every 400d", name="look")
    run = close(p, task, "fail")
    clock.advance("20d")
    [need] = needs(p, "failure")
    assert (need.task_name, need.next_action) == ("look", f"pactive why {run}")

    close(p, task, "fine")
    assert needs(p, "failure") == []


def test_a_one_off_that_failed_in_the_night_is_there_until_a_retry_succeeds(p, clock):
    run = close(p, p.tasks.schedule("Migrate", "now", name="迁移"), "fail")
    clock.advance("2d")
    [row], [need] = p.board().rows, needs(p, "failure")
    assert (row.task.name, row.task.state, row.last_status) == ("迁移", "ended", "failed")
    assert (need.task_name, need.run_id) == ("迁移", run)

    p.runs.retry(run)
    p.outbox.answer(p.outbox.take(), "fine")
    assert needs(p, "failure") == []


def test_a_one_off_that_was_never_sent_needs_a_person(p, clock):
    p.tasks.schedule("Wake me", "1h", grace="5m")
    clock.advance("9h")
    p.tick()
    [need] = needs(p, "failure")
    assert need.detail.startswith("it was never sent")
    assert p.board().rows[0].marks[-1] == "skipped"


def test_the_failure_of_a_cancelled_task_needs_no_one(p):
    task = p.tasks.schedule("Look", "every 1h")
    close(p, task, "fail")
    p.tasks.cancel(task)
    assert needs(p, "failure") == []
    assert p.board().rows[0].marks[-1] == "failed"


def test_runs_without_a_task_share_a_row(p):
    p.tasks.schedule("Look", "every 1h")
    sent = p.send("default", "Hello")
    p.outbox.fail(p.outbox.take(), "no", usage={"cost": 2})
    _, row = p.board().rows
    assert (row.task, row.cost, row.last_status) == (None, 2, "failed")
    assert [need.run_id for need in needs(p, "failure")] == [sent.id]


def test_what_runs_is_proposed_or_is_held_comes_with_its_command(p):
    p.tasks.schedule("Look", "now", name="look")
    run = p.outbox.take()
    proposed = p.as_agent(run_id=run).tasks.schedule("More", "every 1d")
    p.pause()

    [running] = p.board().running
    assert (running.task_name, running.next_action) == ("look", f"pactive watch {run.id}")
    assert [n.next_action for n in needs(p, "proposal")] == [
        f"pactive approve {proposed.id} --confirm"
    ]
    assert "pactive resume --all" in [need.next_action for need in needs(p, "hold")]


def test_an_agent_sees_only_what_is_in_its_reach(p):
    for name in "ops", "dev":
        p.assistants.add(name, confirm=True)
        close(p, p.tasks.schedule("Once", "now", assistant=name), "fail")
        p.tasks.schedule("Look", "now", assistant=name)
        p.outbox.take()
    p.config.set("policy.reach", "own", assistant="dev", confirm=True)

    board = p.as_agent(assistant="dev").board()

    assert {row.assistant for row in board.rows} == {"dev"}
    assert "ops" not in repr(board)
    assert len(board.running) == 1


def test_more_than_a_year_is_refused(p):
    with pytest.raises(LimitExceeded, match="at most 366 days"):
        p.board("400d")


@pytest.fixture
def branch(p, repo):
    """The branch that a one-off has left."""
    p.assistants.bind("default", command=sh("echo mended > code; echo ok"), cwd=repo, confirm=True)
    return p.tasks.run(p.tasks.schedule("Fix", "now", name="fix", worktree=True)).workspace.branch


def test_a_branch_comes_with_the_command_that_shows_its_changes(p, repo, branch):
    [need] = needs(p, "branch")
    assert (need.task_name, need.detail) == ("fix", "1 commit, 1 file changed")
    assert "+mended" in git(repo, *need.next_action.split()[1:])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("commands", "remains"),
    [
        (["merge -q BRANCH"], False),
        (["branch -qD BRANCH"], False),
        (["branch other", "merge -q BRANCH", "switch -q other"], False),
        (["update-ref refs/remotes/origin/main BRANCH"], False),
        (["update-ref refs/remotes/origin/BRANCH BRANCH"], True),
        (["switch -q BRANCH"], True),
    ],
)
def test_a_branch_is_listed_until_it_is_merged_or_deleted(p, repo, branch, commands, remains):
    for command in commands:
        git(repo, *command.replace("BRANCH", branch).split())
    assert len(needs(p, "branch")) == remains


def test_the_branch_of_a_repository_that_has_gone_is_not_listed(p, repo, branch):
    shutil.rmtree(repo)
    assert needs(p, "branch") == []
