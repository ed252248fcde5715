"""What each `/pactive` command does and says."""

import shlex

import pytest

from pactive_core import Pactive
from pactive_core.adapter import SLASH_COMMANDS
from support.ledger import events
from support.sessions import ask_for, begin_turn, carry, talk, task_in


def propose(p, session, prompt="Poll"):
    p.tasks.schedule("Look around", "now")
    begin_turn(session)
    reply = session.tools.call("pactive_schedule", {"prompt": prompt, "when": "every 2h"})
    session.replied("Proposed.")
    session.settled()
    assert f"/pactive approve {task_in(reply.text)}" in reply.text
    return task_in(reply.text)


def test_a_reminder_is_the_persons_and_comes_in_their_session(
    p, root, clock, session, open_session, typed
):
    said = typed("remind 10m stretch")
    assert said == 'Will remind you of "stretch": Fri 2027-01-01 00:10 UTC (in 10 min)'
    assert events(root, "scheduled")[0]["actor"]["kind"] == "person"
    assert (events(root, "prompted"), p.tasks.list()[0].by_agent) == ([], False)
    clock.advance("10m")
    assert (carry(open_session()), carry(session)) == (None, "Remind me: stretch")


def test_a_recurring_reminder_may_not_stay_silent_and_has_no_end(p, clock, session, typed):
    typed("remind every 30m drink water")
    clock.advance("30m")
    assert (session.take().may_be_silent, p.tasks.list()[0].until) == (False, None)


def test_list_has_a_line_for_each_task_whose_short_id_the_commands_take(p, typed):
    later = p.tasks.schedule("Write\nthe \x1b[2J report", "every 3d")
    soon = p.tasks.schedule("x", "1h", name="deploy")
    assert typed("list").splitlines() == [
        "2 tasks:",
        f"  {soon.id[:6]}  01:00                deploy",
        f"  {later.id[:6]}  Mon 00:00, every 3d  Write the \\x1b[2J report",
    ]
    assert typed("tasks") == typed("LIST")
    typed(f"cancel {later.id[:6]}")
    assert [task.id for task in p.tasks.list()] == [soon.id]


def test_a_task_is_named_by_words_that_only_its_prompt_has(p, typed):
    typed("remind 1h call the bank")
    typed("remind 2h call mum")
    assert "matches several tasks" in typed("cancel call", error=True)
    assert "no live task" in typed("cancel ank", error=True)
    assert typed("cancel Bank") == 'Cancelled "call the bank".'
    assert [task.prompt for task in p.tasks.list()] == ["Remind me: call mum"]


@pytest.mark.parametrize("word", ["all", "it", "1", "1532", "r", "me", "allo"])
def test_no_stray_word_cancels_a_task(p, typed, word):
    for text in ("review PR 1532", "allocate all of it"):
        typed(f"remind 1h: {text}")
    typed(f"cancel {word}", error=True)
    assert len(p.tasks.list()) == 2


def test_a_reminder_that_has_just_come_is_named_by_its_words(p, clock, session, typed):
    typed("remind 10m call the bank")
    typed("remind 3d pay the bank loan")
    clock.advance("10m")
    carry(session)
    assert "matches several" in typed("snooze bank 1h", error=True)
    assert "01:10 UTC" in typed("snooze call the bank 1h")
    assert "00:30 UTC" in typed("snooze call 20m")
    assert "00:40 UTC" in typed("snooze 30m")
    assert len(p.tasks.list()) == 2
    assert typed("cancel it") == 'Cancelled "call the bank".'
    assert "will come again" in typed("retry call")


def test_what_came_long_ago_has_just_come_only_until_the_persons_next_prompt(clock, session, typed):
    ask_for(session, "Stand up", "every 1d")
    clock.advance("1d")
    carry(session)
    clock.advance("3h")
    assert "one run more" in typed("snooze")
    talk(session)
    assert "no task has just come" in typed("snooze", error=True)


def test_cancel_alone_does_not_guess_between_what_came_and_what_was_made_since(
    clock, session, typed
):
    ask_for(session, "Stand up", "every 1d")
    clock.advance("1d")
    carry(session)
    typed("remind 10m typo")
    assert "a task was made since" in typed("cancel", error=True)


def test_pause_and_resume_alone_leave_what_was_made_outside_a_session(p, typed):
    running, stopped = p.tasks.schedule("Back up", "every 1d"), p.tasks.schedule("Old", "every 1d")
    p.tasks.pause(stopped)
    typed("pause")
    typed("resume")
    assert [p.tasks.get(each).paused for each in (running, stopped)] == [False, True]


def test_the_name_of_an_ended_task_does_not_come_to_mean_another(p, typed):
    p.tasks.cancel(p.tasks.schedule("x", "1h", name="deploy"))
    p.tasks.schedule("Watch the deploy", "1h")
    assert "no live task 'deploy'. /pactive list" in typed("cancel deploy", error=True)


def test_cancel_alone_ends_what_last_spoke_and_says_how_to_bring_it_back(
    p, cli, clock, session, typed
):
    loud, quiet = ask_for(session, "Loud", "every 1h"), ask_for(session, "Quiet", "every 61m")
    assert "no task has just come" in typed("cancel", error=True)
    clock.advance("61m")
    session.answer(session.take().id, "Look!")
    session.answer(session.take().id, "NO_REPLY")
    said = typed("cancel")
    assert [task.id for task in p.tasks.list()] == [quiet] != [loud]
    assert said.endswith("ask the agent to schedule this every 1h: Loud")
    assert "has ended" in typed("cancel", error=True)


@pytest.mark.parametrize(
    ("rest", "minutes"),
    [("", 10), ("1h", 60), ("for 20 minutes", 20), ("until 00:45", 35), ("in half an hour", 30)],
)
@pytest.mark.parametrize("is_answered", [True, False])
def test_snooze_brings_back_the_reminder_that_has_just_come(
    clock, session, typed, rest, minutes, is_answered
):
    typed("remind 10m stretch")
    clock.advance("10m")
    run = session.take()
    if is_answered:
        session.answer(run.id, "Stretch!")
    assert typed(f"snooze {rest}").startswith('Snoozed "stretch": Fri 2027-01-01 ')
    if not is_answered:
        session.answer(run.id, "Stretch!")
    clock.advance(f"{minutes - 1}m")
    assert carry(session) is None
    clock.advance("1m")
    assert (carry(session), carry(session)) == ("Remind me: stretch", None)


def test_snooze_takes_a_task_and_then_a_time(typed):
    typed("remind 1h call the bank")
    assert "01:10 UTC" in typed("snooze the bank")
    assert "Sat 2027-01-02 09:00 UTC" in typed("snooze call the bank tomorrow 9am")


def test_pause_and_resume_take_a_task_this_folders_tasks_or_everything(p, open_session, typed):
    theirs = ask_for(open_session(folder="other"), "Theirs")
    typed("remind 1h one")
    typed("remind 1h two")

    def paused():
        return [task.state == "paused" for task in p.tasks.list()]

    assert (typed("pause one"), paused()) == ('Paused "one".', [False, True, False])
    assert (typed("pause"), paused()) == ('Paused "two".', [False, True, True])
    assert (typed("resume"), paused()) == ('Resumed "one", "two".', [False] * 3)
    typed("pause all")
    assert p.tasks.get(theirs).state == "paused"
    assert "Next: /pactive resume all" in typed("resume one")
    typed("resume all")
    assert (typed("resume"), paused()) == ("No task of this folder is paused.", [False] * 3)


def test_approve_shows_what_it_has_approved_and_does_not_guess_among_several(p, session, typed):
    assert "no task here waits" in typed("approve", error=True)
    first, second = propose(p, session, "Poll one"), propose(p, session, "Poll two")
    assert "several" in typed("approve", error=True)
    assert typed(f"approve {first}").endswith("Its prompt is: Poll one")
    assert (p.tasks.get(first).proposed, p.tasks.get(second).proposed) == (False, True)
    typed("approve")
    assert not p.tasks.get(second).proposed


@pytest.mark.parametrize("rest", ["", "deploy", "RUN"])
def test_retry_sends_a_prompt_again(clock, session, typed, rest):
    ask_for(session, "Check", "now", name="deploy")
    session.fail((run := session.take()).id, "it broke")
    typed(f"retry {rest.replace('RUN', run.id)}")
    clock.advance("1h")
    assert (carry(session), carry(session)) == ("Check", None)


def test_idle_on_turns_both_switches_and_off_ends_the_check_ins(clock, session, typed):
    assert "This has enabled default" in typed("idle on")
    talk(session)
    clock.advance("5m")
    assert "The person has been quiet" in carry(session)
    typed("idle off")
    talk(session)
    clock.advance("5m")
    assert (carry(session), "on or off" in typed("idle", error=True)) == (None, True)


def test_status_keeps_its_first_line_and_says_in_words_that_all_is_well(typed):
    assert typed("status").splitlines() == [
        "idle=false reason=disabled",
        "All is well.",
        "Nothing is scheduled here.",
        "Check-ins are off. To turn them on: /pactive idle on",
    ]
    assert typed("") == typed("status")


def test_status_says_what_is_not_well_here_and_what_to_type(p, session, open_session, typed):
    ask_for(other := open_session(folder="other"))
    other.close()
    assert "All is well." in typed("status")
    task = propose(p, session)
    _, verdict, fault, *_ = typed("status").splitlines()
    assert (verdict, fault.endswith(f"Next: /pactive approve {task}")) == ("Not all is well:", True)


def test_help_has_every_command_and_a_misspelt_one_is_named(typed):
    assert all(f"/pactive {each.name}" in typed("help") for each in SLASH_COMMANDS)
    assert "Did you mean 'snooze'?" in typed("snoze", error=True)
    assert "there is no command '_about'" in typed("_about", error=True)


@pytest.mark.parametrize("variable", ["PACTIVE_SESSION_ID", "PACTIVE_RUN_ID"])
@pytest.mark.parametrize(
    "text",
    ["approve", "resume Mine", "resume all", "pause all", "retry last", "snooze Mine", "idle on"],
)
def test_a_host_that_inherited_an_agents_id_has_only_an_agents_rights(
    p, root, clock, session, monkeypatch, variable, text
):
    propose(p, session)
    p.tasks.pause(p.tasks.schedule("Mine", "1h"))
    monkeypatch.setenv(variable, "r-0123456789")
    before = events(root)
    reply = Pactive(root, clock=clock).slash_commands.run(text, session.id)
    assert (reply.is_error, events(root)) == (True, before)
    assert "an agent's rights" in reply.text


def test_a_person_keeps_their_rights_in_a_turn_that_pactive_started(p, session, typed):
    task = p.tasks.schedule("Mine", "1h", name="mine")
    p.tasks.schedule("Look around", "now")
    begin_turn(session)
    assert session.tools.call("pactive_cancel", {"task": task.id}).is_error
    assert typed("cancel mine") == 'Cancelled "mine".'


def test_no_tool_reaches_the_commands(p, session):
    task = propose(p, session)
    for name in ("approve", "pactive_approve", f"/pactive approve {task}", "pactive_reply"):
        assert session.tools.call(name, {"task": task}).is_error
        assert session.tools.call("pactive_call", {"tool": name, "task": task}).is_error
    assert p.tasks.get(task).proposed


def test_a_task_that_is_named_like_a_time_is_snoozed_by_its_name(p, typed):
    p.tasks.schedule("x", "1h", name="nightly")
    assert "02:00 UTC" in typed("snooze nightly 1h")
    assert "02:10 UTC" in typed("snooze nightly")


@pytest.mark.parametrize(("text", "part"), [("позвонить маме", "он"), ("café order", "caf")])
def test_part_of_a_word_names_no_task_in_any_alphabet(typed, text, part):
    typed(f"remind 1h {text}")
    typed(f"cancel {part}", error=True)


def test_a_snoozed_run_is_marked_and_goes_with_its_task(p, clock, session, typed):
    typed("remind every 1d pills")
    clock.advance("1d")
    carry(session)
    typed("snooze")
    assert "00:10, snoozed" in typed("list")
    typed("cancel pills")
    assert p.tasks.list() == []


def test_a_host_that_an_agent_started_acts_in_its_own_session_and_not_that_agents(
    p, root, clock, session, open_session, monkeypatch
):
    ask_for(parent := open_session("parent", folder="other"), "Theirs", "1h", name="theirs")
    monkeypatch.setenv("PACTIVE_SESSION_ID", parent.id)
    commands = Pactive(root, clock=clock).slash_commands
    assert commands.run("cancel theirs", session.id).is_error
    assert not commands.run("remind 10m stretch", session.id).is_error
    assert [(task.session_id, task.by_agent) for task in p.tasks.list("default")][1] == (
        "chat",
        True,
    )


def test_the_way_back_keeps_a_tasks_project(p, typed):
    typed("remind every 2h 'water' the plants")
    [before] = p.tasks.list()
    typed(typed("cancel plants").partition("/pactive ")[2])
    [after] = p.tasks.list()
    assert (after.prompt, after.when, after.folder) == (before.prompt, before.when, before.folder)

    p.tasks.schedule("Back up", "every 1d")
    assert shlex.split(typed("cancel back up").partition("terminal: ")[2])[:3] == [
        "pactive",
        "schedule",
        "Back up",
    ]


@pytest.mark.parametrize("rest", ["", "drink"])
def test_a_waiting_retry_says_what_holds_it_is_shown_and_can_be_cancelled(
    p, clock, session, typed, rest
):
    p.config.set("policy.cooldownSeconds", 60, confirm=True)
    typed("remind 1m drink")
    clock.advance("1m")
    session.fail(session.take().id, "it broke")
    assert (
        typed("retry")
        == '"drink" will come again, but is held until 00:02 by the wait after a failure.'
    )
    assert "To come again: drink" in typed("list")
    assert p.slash_commands.overview(session.id).footer == "pactive: 1 to come again"
    assert typed(f"cancel {rest}") == 'Cancelled the retry of "drink".'
    clock.advance("1h")
    assert carry(session) is None


def test_status_says_what_holds_a_poll_and_until_when(p, clock, session, typed):
    p.config.unset("policy.hourlyLimit", confirm=True)
    ask_for(session, "Check CI", "every 1m")
    clock.advance("1m")
    carry(session)
    clock.advance("2m")
    assert "  Check CI: held until 00:05 by the hourly limits" in typed("status")


def test_a_prompts_whole_text_wins_and_another_folders_words_say_whose_they_are(
    open_session, typed
):
    ask_for(open_session(folder="other"), "Migrate the api")
    typed("remind 1h standup notes")
    typed("remind 1h standup")
    assert typed("cancel standup") == 'Cancelled "standup".'
    assert "belongs to another folder" in typed("cancel the api", error=True)
    assert "Did you mean 'cancel'?" in typed("delete notes", error=True)
