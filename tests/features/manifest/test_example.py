import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples" / "team"


@pytest.fixture
def team(p, clock, tmp_path):
    """A copy of the example, applied on a Monday at 8:55 in Berlin."""
    folder = shutil.copytree(EXAMPLE, tmp_path / "team")
    clock.set("2027-01-04T08:55+01:00")
    p.apply(folder / "pactive.toml", confirm=True)
    return folder


@pytest.fixture
def last_run(p, clock):
    """Ticks for three minutes from then, and gives how the task's latest run went."""

    def last_run(task, at):
        clock.set(f"2027-01-{at}+01:00")
        for _ in range(3):
            p.tick()
            clock.advance("1m")
        run = p.runs.list(task=task)[0]
        return run.status, run.answer or run.reason

    return last_run


def test_the_report_comes_in_the_morning(team, last_run):
    assert last_run("report", "04T09:00") == ("ok", "Good morning. Nothing needs attention.")


def test_the_answer_to_an_event_goes_to_the_notify_command(p, team):
    p.inbox.put("ci", "The build is red again")
    p.tick()
    p.tick()
    assert "Mended the build." in (team / "notices.log").read_text()


def test_the_watcher_wakes_the_agent_only_while_the_build_is_red(p, team, last_run):
    p.tasks.pause("report")
    assert last_run("watch-build", "04T09:00")[0] == "noop"
    assert p.usage().runs == 0
    (team / "build-status").write_text("red: test_login\n")
    assert last_run("watch-build", "04T09:10") == ("ok", "Mended the build.")
    assert last_run("watch-build", "04T09:20")[0] == "noop"
    assert p.usage().runs == 1


def test_the_nightly_job_runs_unless_its_archive_is_there(team, last_run):
    assert last_run("archive", "04T22:00") == ("ok", "Archived.")
    assert (team / "archive/today.tar.gz").exists()
    assert last_run("archive", "05T22:00")[0] == "noop"


def test_the_nightly_job_fails_twice_if_the_agent_only_says_it_is_done(p, team, last_run):
    (team / "agent.sh").write_text("echo Archived.")
    last_run("archive", "04T22:00")
    assert [(r.status, r.reason) for r in p.runs.list(task="archive")] == [
        ("failed", "not-done")
    ] * 2
