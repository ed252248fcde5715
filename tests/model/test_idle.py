from datetime import timedelta

import pytest

from support.agents import lift_limits
from support.ledger import events
from support.sessions import begin_turn, carry, outcome, switch_idle_on, talk

FIVE_MINUTES = timedelta(minutes=5)


@pytest.fixture
def quiet(p, session):
    """A session whose person has just had their answer, with both switches on."""
    switch_idle_on(p)
    p.config.set("policy.idlePrompt", "Anything next?", confirm=True)
    talk(session)
    return session


@pytest.fixture
def held(p, clock, quiet):
    """The id of an idle run that a guard holds."""
    p.config.set("policy.hourlyLimit", 0, confirm=True)
    clock.advance("5m")
    assert quiet.take() is None
    [run] = p.runs.list()
    assert (run.source, run.reason) == ("idle", "hourly-limit")
    return run.id


def test_a_fresh_install_says_disabled_and_creates_nothing(p, root):
    assert p.sessions.idleness().line == "[pactive] idle=false reason=disabled"
    assert not root.exists()


def test_the_reasons_come_in_their_order(p, clock, open_session):
    def reason():
        return p.sessions.idleness("chat").reason

    assert reason() == "disabled"
    p.config.set("idle.enabled", True, confirm=True)
    assert reason() == "assistant-disabled"
    p.assistants.enable("default", confirm=True)
    assert reason() == "no-session"
    session = open_session("chat")
    session.show(busy=True, input_pending=True)
    assert reason() == "no-turn-yet"
    talk(session)
    assert reason() == "busy"
    session.show(input_pending=True)
    assert reason() == "input-pending"
    session.show()
    assert reason() == "too-soon"
    clock.advance("5m")
    assert p.sessions.idleness("chat").line == "[pactive] idle=true"
    assert carry(session)
    assert reason() == "too-soon"
    clock.advance("5m")
    assert reason() == "epoch-spent"


def test_the_idle_run_comes_at_the_very_second_and_the_session_knows_when(p, clock, quiet):
    idle_at = clock.now + FIVE_MINUTES
    clock.advance(299)
    assert quiet.take() is None
    assert quiet.wake_at == p.sessions.idleness("chat").idle_at == idle_at
    clock.advance(1)
    assert carry(quiet) == "Anything next?"


@pytest.mark.parametrize("most", [0, 1, 2])
def test_each_epoch_has_its_idle_runs_and_they_begin_no_epoch(p, clock, quiet, most):
    p.config.set("policy.maxPerEpoch", most, confirm=True)
    for epoch in (1, 2):
        texts = []
        for _ in range(4):
            clock.advance("1h")
            texts.append(carry(quiet))
        assert texts == ["Anything next?"] * most + [None] * (4 - most)
        assert p.sessions.list()[0].epoch == epoch
        talk(quiet)


def test_a_prompt_from_another_plugin_begins_no_epoch(p, quiet):
    quiet.prompted(by_person=False)
    assert p.sessions.list()[0].epoch == 1


@pytest.mark.parametrize(
    "switch_off",
    [
        lambda p: p.config.set("idle.enabled", False, confirm=True),
        lambda p: p.assistants.disable("default", confirm=True),
        lambda p: p.assistants.pause("default"),
        lambda p: p.pause(),
    ],
)
def test_nothing_fires_while_a_switch_is_off(p, clock, quiet, switch_off):
    switch_off(p)
    clock.advance("1h")
    assert (quiet.take(), p.runs.list()) == (None, [])


def test_a_long_turn_is_not_idleness(p, clock, quiet):
    quiet.prompted()
    clock.advance("1h")
    assert (quiet.take(), p.sessions.idleness("chat").reason) == (None, "busy")
    quiet.settled()
    assert p.sessions.idleness("chat").idle_at == clock.now + FIVE_MINUTES


def test_a_turn_of_ours_keeps_the_session_busy(p, clock, quiet):
    p.tasks.schedule("Check", "now")
    begin_turn(quiet)
    clock.advance("10m")
    assert (quiet.take(), p.sessions.idleness("chat").reason) == (None, "busy")


@pytest.mark.parametrize("activity", ["busy", "input_pending"])
def test_the_silence_counts_from_the_end_of_what_the_host_showed(p, clock, quiet, activity):
    quiet.show(**{activity: True})
    clock.advance("1h")
    assert quiet.take() is None
    quiet.show()
    assert p.sessions.idleness("chat").idle_at == clock.now + FIVE_MINUTES


def test_a_tick_leaves_idleness_to_the_process_that_sees_the_host(p, clock, quiet):
    clock.advance("1h")
    assert (p.tick().events, p.outbox.take()) == ((), None)


@pytest.mark.parametrize("activity", ["a turn", "a draft"])
def test_a_clock_that_is_set_back_does_not_put_idleness_off(clock, quiet, activity):
    if activity == "a draft":
        quiet.show(input_pending=True)
        quiet.show()
    clock.now -= timedelta(hours=3)
    assert quiet.take() is None
    clock.advance("5m")
    assert carry(quiet) == "Anything next?"


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (lambda session: session.prompted(), "person-returned"),
        (lambda session: session.show(input_pending=True), "person-returned"),
        (lambda session: session.close(), "session-closed"),
    ],
)
def test_a_waiting_idle_run_is_stale_once_the_person_is_back_or_gone(p, quiet, held, event, reason):
    event(quiet)
    quiet.take()
    assert outcome(p, held) == ("stale", reason)


def test_the_idle_run_of_a_killed_host_is_open_until_its_outcome_is_written(p, quiet, held):
    quiet._holder.release()
    quiet._holder = None
    assert (p.sessions.list(), p.runs.get(held).state) == ([], "waiting")
    p.tick()
    assert outcome(p, held) == ("stale", "session-closed")


def test_a_waiting_idle_run_never_moves_to_another_session(p, quiet, held, open_session):
    other = open_session("other")
    lift_limits(p)
    assert other.take() is None
    quiet.close()
    assert other.take() is None


def test_a_waiting_idle_run_is_called_off_with_the_switch(p, quiet, held):
    p.config.set("idle.enabled", False, confirm=True)
    lift_limits(p)
    assert quiet.take() is None
    assert outcome(p, held) == ("cancelled", "disabled")


def test_a_held_idle_run_is_one_run_and_goes_out_when_the_guard_lets_go(
    p, root, clock, quiet, held
):
    p.config.set("policy.maxPerEpoch", None, confirm=True)
    clock.advance("1h")
    assert quiet.take() is None
    lift_limits(p)
    assert quiet.take().id == held
    assert len(events(root, "triggered")) == 1


def test_an_idle_run_that_a_prompt_overtakes_at_the_last_moment_is_stale(p, clock, quiet):
    clock.advance("5m")
    delivery = quiet.take()
    quiet.prompted()
    quiet.refused(delivery.id)
    assert outcome(p, delivery.id) == ("stale", "person-returned")
