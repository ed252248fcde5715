"""`--to`: answers and alerts that are posted in a room."""

import pytest

from pactive_core import (
    Answer,
    ConfirmationRequired,
    InvalidValue,
    NotifyError,
    PersonRequired,
    Usage,
)
from support.ledger import wait_for
from support.notices import kinds, reply, tick_after
from support.repositories import make_repository
from support.rooms import FAILS, posted_fixture  # noqa: F401
from support.sessions import carry


def job(p, when="now", to="chat/team", **options):
    return p.tasks.schedule("Report", when, name="job", to=to, confirm=True, **options)


def test_a_tasks_room_takes_the_place_of_the_notify_command(p, clock, posted, told):
    job(p)
    p.tasks.schedule("Other", "now")
    tick_after(p, clock, "1m", "1h")
    [run] = p.runs.list(task="job")
    assert posted == {"team": [f'[pactive] default, task "job": {run.id}\n\ndone']}
    assert kinds(told) == ["answer"]


@pytest.mark.parametrize("room", ["-1001", "!a:b.org", "a/b//c", "none", " 群 "])
def test_a_rooms_id_is_kept_exactly_and_follows_a_renamed_source(p, posted, room):
    job(p, to=f"chat/{room}")
    p.sources.rename("chat", "talk", confirm=True)
    assert p.tasks.report("job").flags["--to"] == p.tasks.get("job").to == f"talk/{room}"
    p.tick()
    assert [*posted] == [room]


def test_a_run_by_hand_or_in_a_session_is_posted_too(p, posted, open_session):
    job(p, "every 1h")
    p.tasks.run("job")
    assert len(posted["team"]) == 1
    p.assistants.unbind("default", confirm=True)
    job(p)
    assert carry(open_session()) == "Report"
    assert wait_for(lambda: posted["team"][1:])  # A session posts on a thread of its own.


def test_alerts_and_all_clears_need_no_notify_command(p, agent, clock, posted):
    job(p, "every 1h", notify="trouble")
    reply(agent, FAILS)
    tick_after(p, clock, "1h", "1h")
    reply(agent, [Answer("fine")])
    tick_after(p, clock, "1h", "1h")
    *_, good, _, bad = p.runs.list()
    assert kinds(posted["team"]) == ["alert", "all-clear"]
    assert bad.id in posted["team"][0].splitlines()[0]
    assert good.id in posted["team"][1].splitlines()[0]


def test_the_room_outlasts_its_task(p, agent, posted):
    job(p)
    reply(agent, FAILS)
    p.tick()
    agent.reply = lambda handover: [Answer("retried")]
    p.runs.retry("last")
    p.tick()
    task = job(p, "every 1h")
    agent.reply = lambda handover: p.tasks.cancel(task) and [Answer("cancelled meanwhile")]
    p.tasks.run(task)
    assert [text.splitlines()[-1] for text in posted["team"]] == [
        "it broke",
        "retried",
        "cancelled meanwhile",
    ]


@pytest.mark.parametrize(
    ("notify", "receipts"),
    [("never", [Answer("hi")]), ("never", FAILS), ("trouble", [Answer("hi")])],
)
def test_a_task_that_is_cancelled_in_its_turn_keeps_its_notify(p, agent, told, notify, receipts):
    task = p.tasks.schedule("Report", "now", notify=notify)
    agent.reply = lambda handover: p.tasks.cancel(task) and receipts
    p.tick()
    assert (p.runs.get("last").state, told) == ("closed", [])


@pytest.mark.parametrize("problem", ["expect", "no-target", "token-limit"])
def test_a_problem_that_no_outcome_shows_reaches_the_room(p, agent, clock, posted, problem):
    if problem == "expect":
        job(p, "manual", expect="1h", notify="trouble")
    elif problem == "no-target":
        p.assistants.unbind("default", confirm=True)
        job(p, "every 1h", notify="trouble")
    else:
        p.config.set("policy.dailyTokenLimit", 10, confirm=True)
        reply(agent, [Answer("done", Usage(20, 20))])
        job(p, "every 1h", notify="trouble")
        p.tasks.schedule("Other", "every 1h", name="private")
    tick_after(p, clock, "1h", "2h")
    [alert] = posted["team"]
    assert problem in alert
    assert "private" not in alert

    p.config.set("policy.dailyTokenLimit", None, confirm=True)
    p.assistants.bind("default", adapter="recorder", confirm=True)
    p.tasks.run("job")
    tick_after(p, clock, "1m")
    assert kinds(posted["team"]) == ["alert", "all-clear"]


def test_a_post_waits_for_its_worktree_and_names_the_branch(p, posted, tmp_path):
    folder = make_repository(tmp_path / "repository")
    p.assistants.bind("default", command="sh -c 'echo x >code; echo Ok'", cwd=folder, confirm=True)
    job(p, worktree=True)
    p.tick()
    [post], [run] = posted["team"], p.runs.list()
    assert post.endswith(f"Ok\n\n{p.runs.get(run.id).workspace.summary}")


def test_the_branch_of_an_ended_tasks_silent_retry_is_named_in_its_room(p, posted, tmp_path):
    folder = make_repository(tmp_path / "repository")
    silent = "sh -c 'echo x >code; echo NO_REPLY'"
    p.assistants.bind("default", command=silent, cwd=folder, confirm=True)
    job(p, worktree=True)
    p.tick()
    again = p.runs.retry(p.runs.list()[0])
    p.tick()
    assert p.runs.get(again).workspace.branch in posted["team"][1]


def test_the_notify_room_is_set_for_all_or_for_one_assistant(p, posted):
    p.assistants.add("ops", confirm=True)
    p.assistants.bind("ops", adapter="recorder", confirm=True)
    p.notify.set(to="chat", confirm=True)
    p.notify.set(to="chat/ops", assistant="ops", confirm=True)
    assert [(n.assistant, n.to) for n in p.notify.list()] == [
        (None, "chat/me"),
        ("ops", "chat/ops"),
    ]

    def rooms_of_an_answer(assistant):
        posted.clear()
        p.tasks.schedule("Report", "now", assistant=assistant)
        p.tick()
        return [*posted]

    assert (rooms_of_an_answer("default"), rooms_of_an_answer("ops")) == (["me"], ["ops"])
    p.notify.unset(assistant="ops", confirm=True)
    assert rooms_of_an_answer("ops") == ["me"]
    p.notify.unset(confirm=True)
    assert rooms_of_an_answer("ops") == []


def test_setting_one_of_room_and_command_says_that_it_replaces_the_other(p, posted, told):
    assert "replaces the notify command" in p.notify.set(to="chat", confirm=True).warnings[0]
    assert p.notify.set("true", confirm=True).warnings == ("this replaces --to chat/me",)
    with pytest.raises(InvalidValue, match="--command, or a room"):
        p.notify.set(confirm=True)


def test_the_test_is_posted_now_and_a_failed_one_never_later(p, posted, commands):
    p.notify.set("true phone", to="chat", confirm=True)
    p.notify.test()
    assert (len(posted["me"]), len(commands.taken["phone"])) == (1, 1)
    commands.give("post", 3, 0)
    with pytest.raises(NotifyError, match="nothing was posted in chat/me: it exits 3"):
        p.notify.test()
    assert p.next_wake() is None
    p.sources.pause("chat", confirm=True)
    with pytest.raises(NotifyError, match="its source is paused"):
        p.notify.test()


@pytest.mark.parametrize(
    ("to", "error"),
    [
        ("chta/me", "no source 'chta'"),
        ("chat/", "takes SOURCE or SOURCE/ROOM"),
        ("/me", "takes SOURCE or SOURCE/ROOM"),
        ("", "takes SOURCE or SOURCE/ROOM"),
        ("mute/me", "a source that can post"),
        ("open", "no owner's room"),
        ("two", "2 of its owners"),
    ],
)
def test_a_bad_room_is_refused(p, posted, to, error):
    p.sources.add("mute", confirm=True)
    p.sources.add("open", reply="true", confirm=True)
    p.sources.add("two", reply="true", owner_rooms=["a", "b"], confirm=True)
    with pytest.raises(InvalidValue, match=error):
        job(p, to=to)
    with pytest.raises(InvalidValue, match=error) as refusal:
        p.notify.set(to=to, confirm=True)
    assert to != "two" or refusal.value.next_step == "Give one of: two/a, two/b"


def test_a_room_that_was_never_heard_of_is_warned_of(p, posted):
    def warned(to):
        return [each for each in job(p, "1h", to).warnings if "no turn has come" in each]

    assert "Did you mean 'me'?" in warned("chat/mee")[0]
    assert warned("chat/team")
    p.inbox.put("chat", "Hello", room="team")
    p.tick()
    assert warned("chat/team") == warned("chat/me") == []


def test_only_a_person_sets_changes_or_clears_it_and_confirms(p, posted):
    with pytest.raises(ConfirmationRequired):
        p.tasks.schedule("Report", "1h", to="chat")
    job(p, "every 1h")
    for to in "chat/me", None:
        with pytest.raises(ConfirmationRequired):
            p.tasks.edit("job", to=to)
        with pytest.raises(PersonRequired):
            p.as_agent().tasks.edit("job", to=to, confirm=True)
    with pytest.raises(PersonRequired):
        p.as_agent().tasks.schedule("Report", "1h", to="guess", confirm=True)
    with pytest.raises(InvalidValue, match="--notify never"):
        p.tasks.edit("job", notify="never")
    assert "--to chat/team" in p.tasks.cancel("job").restore_command


@pytest.mark.parametrize("edit", [{"prompt": "Say hi"}, {"name": "hi"}, {"when": "after own"}])
def test_an_agent_cannot_put_its_own_words_into_the_room(p, posted, edit):
    job(p, "every 1h")
    p.as_agent().tasks.schedule("Say hi", "every 2h", name="own")
    with pytest.raises(PersonRequired, match="reword a task that posts in a room"):
        p.as_agent().tasks.edit("job", **edit)
    assert p.as_agent().tasks.edit("job", when="every 3h").to == "chat/team"


def test_a_strangers_task_answers_in_no_other_room(p, agent, clock, posted):
    def schedule_two(handover):
        for name, when in ("first", "1h"), ("second", "2h"):
            p.as_agent(run_id=handover.id).tasks.schedule("Remind", when, name=name)
        return [Answer("NO_REPLY")]

    p.notify.set(to="chat", confirm=True)
    p.sources.add("other", assistant="default", reply="true x", allow=["schedule"], confirm=True)
    agent.reply = schedule_two
    p.inbox.put("other", "Remind me", room="theirs")
    p.tick()
    with pytest.raises(InvalidValue, match="made for other/theirs"):
        p.tasks.edit("first", to="chat", confirm=True)
    reply(agent, [Answer("for the stranger")])
    tick_after(p, clock, "1h")
    assert posted == {"theirs": ["for the stranger"]}

    p.sources.edit("other", reply=None, confirm=True)
    tick_after(p, clock, "1h")
    [word] = posted["me"]
    assert "pactive runs show" in word
    assert "for the stranger" not in word


@pytest.mark.slow
def test_the_commands_take_and_show_a_room(cli, tmp_path):
    post = """sh -c 'printf "%s " "$PACTIVE_ROOM" >>posted; tail -n 1 >>posted; echo >>posted'"""
    cli("assistant", "bind", "default", "--command", "echo Green", "--confirm")
    cli("source", "add", "chat", "--assistant", "default", "--reply", post, "--confirm")
    cli("schedule", "Report", "--when", "1h", "--name", "job", "--to", "chat/-7", "--confirm")
    assert "chat/-7" in cli("tasks", "show", "job").stdout
    cli("notify", "set", "--to", "chat/all", "--confirm")
    assert "chat/all" in cli("notify", "ls").stdout
    cli("notify", "test")
    cli("schedule", "Report", "--when", "every 1h", "--name", "job", "--to", "chat/-8", "--confirm")
    cli("run", "job")
    assert cli.json("edit", "job", "--to", "none", "--confirm")["to"] is None
    lines = (tmp_path / "posted").read_text().splitlines()
    assert lines == ["all [pactive] This is a test.", "-8 Green"]
