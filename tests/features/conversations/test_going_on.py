"""`reply` and `open`, which go on with a closed run's conversation."""

import pytest

from pactive_core import Ended, InvalidValue, Limited, PersonRequired, RunSettings, WrongState
from pactive_core.adapter import Meter
from support.repositories import bytes_of, git, leave_unfinished_work, sh, worktrees_in


def bind(p, adapter="host", **options):
    p.assistants.bind("default", adapter=adapter, command="true", confirm=True, **options)


def test_a_reply_has_the_settings_that_its_run_had_and_no_tests(p, host, work, tmp_path):
    tests = {"check": sh("echo >>ran"), "done": sh("echo >>ran; false"), "cwd": tmp_path}
    run = work(access="read", model="big", max_tokens=900, timeout="7m", **tests)
    p.tasks.edit(run.task_id, model="small", access=None, confirm=True)
    bind(p, cwd="/", model="tiny")
    ran = (tmp_path / "ran").read_text()

    reply = p.runs.reply(run, "And the docs")

    sent = host.got[-1]
    assert (reply.status, reply.answer, reply.reply_to) == ("ok", "Done", run.id)
    assert (sent.conversation, sent.binding.command.cwd) == ("talk-1", str(tmp_path))
    assert sent.settings == RunSettings("read", "big", 900, workdir=str(tmp_path))
    assert (sent.deadline - reply.due_at).seconds == 420
    assert sent.prompt.endswith("\n\nAnd the docs")
    assert (tmp_path / "ran").read_text() == ran


def test_replies_and_their_retries_work_on_the_runs_branch(p, host, work, repo, home):
    bind(p, cwd=repo, access="write")
    leave_unfinished_work(repo)
    before = bytes_of(repo)
    host.writes("first")
    run = work(setup=sh("touch built"), cwd=repo)
    host.turn = lambda handover: Ended("failed", "model-error")
    failed = p.runs.reply(run, "More")
    host.writes("second")
    again = p.runs.retry(failed)
    p.tick()
    host.writes("third")

    last = p.runs.reply(again, "Yet more")

    assert [each.conversation for each in host.got] == [None, *["talk-1"] * 3]
    assert (last.workspace.branch, last.workspace.commits) == (run.workspace.branch, 3)
    changed = git(repo, "diff", "--name-only", "main", run.workspace.branch)
    assert changed.split() == ["first", "second", "third"]
    assert (bytes_of(repo), worktrees_in(home)) == (before, [])
    assert "touch built" not in repr(p.as_agent().runs.get(last))


def test_a_run_that_worked_in_place_is_continued_there(p, host, work, repo):
    bind(p, cwd=repo)
    run = work()
    bind(p, cwd=repo, worktree=True)

    assert p.runs.reply(run, "More").workspace is None
    assert host.got[-1].binding.command.cwd == str(repo)


def test_a_reply_never_goes_to_a_host_that_lacks_the_conversation(p, host, work):
    run = work()
    waiting = p.runs.reply(run, "More", wait=False)
    with pytest.raises(WrongState, match="still open"):
        p.runs.reply(waiting, "More")
    bind(p, "other")
    p.tick()

    assert (p.runs.get(waiting).status, p.runs.get(waiting).reason) == ("failed", "host-changed")
    with pytest.raises(WrongState, match="no longer bound"):
        p.runs.reply(run, "More")
    bind(p)
    assert p.runs.reply(waiting, "More").status == "ok"
    assert [each.conversation for each in host.got] == [None, "talk-1"]


def test_a_reply_obeys_a_pause(p, host, work):
    run = work()
    p.pause()
    assert (p.runs.reply(run, "More").reason, len(host.got)) == ("paused", 1)


def test_a_conversation_with_a_strangers_text_stays_confined(p, host):
    p.assistants.enable("default", confirm=True)
    p.sources.add("chat", assistant="default", confirm=True)
    p.inbox.put("chat", "Hello", room="lobby", mention=True)
    p.tick()
    [run] = p.runs.list()

    reply = p.runs.reply(run, "What did they want?")

    assert (reply.status, reply.room.name) == ("ok", "lobby")


def test_what_cannot_be_continued_is_refused(p, host, work):
    run = work()
    for call in (lambda: p.as_agent().runs.reply(run, "More"), lambda: p.as_agent().runs.open(run)):
        with pytest.raises(PersonRequired):
            call()
    with pytest.raises(InvalidValue, match="empty"):
        p.runs.reply(run, " ")
    host.script, host.resumes = None, False
    with pytest.raises(WrongState, match="no terminal"):
        p.runs.open(run)
    with pytest.raises(WrongState, match="cannot go on"):
        p.runs.reply(run, "More")
    bind(p, "command")
    with pytest.raises(WrongState, match="left no conversation"):
        p.runs.reply(work("Plain"), "More")


def test_open_is_a_persons_turn_on_the_runs_branch(p, host, work, repo, home, monkeypatch):
    bind(p, cwd=repo, access="write", model="big")
    host.writes("first")
    run = work()
    monkeypatch.setenv("TERM", "vt100")
    monkeypatch.setenv("OPENAI_API_KEY", "my-own")
    host.script = "echo $0 $1 $TERM $OPENAI_API_KEY $PACTIVE_RUN_ID $(ls first) >mine; exit 3"

    visit = p.runs.open(run)

    assert (visit.exit_code, visit.workspace.commits, worktrees_in(home)) == (3, 2, [])
    assert git(repo, "show", f"{run.workspace.branch}:mine") == "talk-1 big vt100 first"


def test_a_reply_gains_no_access_or_model_from_a_later_binding(p, host, work, repo):
    bind(p, cwd=repo)
    run = work()
    bind(p, cwd=repo, access="write", model="other")
    p.runs.reply(run, "More")
    assert host.got[-1].settings == RunSettings(workdir=str(repo))


def test_work_that_met_a_limit_goes_on_with_the_settings_that_it_began_with(p, host, work, repo):
    bind(p, cwd=repo, access="read")
    host.turn = lambda handover: Limited("usage-limit", has_worked=True)
    run = work()
    p.tasks.edit(run.task_id, access="write", worktree=True, confirm=True)
    host.turn = lambda handover: None
    p.resume()
    p.tick()
    assert p.runs.get(run).status == "ok"
    assert [each.settings for each in host.got] == [RunSettings("read")] * 2


@pytest.mark.parametrize(("tokens", "turns"), [(5000, 1), (400, 3)])
def test_a_limit_gives_a_run_no_new_cap(p, host, work, tokens, turns):
    def turn(handover):
        (meter := Meter()).add("m", input=tokens, output=1)
        handover.note_usage(meter)
        return Limited("overloaded", has_worked=True, usage=meter.usage())

    host.turn = turn
    run = work(max_tokens=1000)
    for _ in range(4):
        p.resume()
        p.tick()
    run = p.runs.get(run)
    assert (run.status, run.reason, len(host.got)) == ("failed", "budget", turns)
    assert run.usage.total_tokens == (tokens + 1) * turns
