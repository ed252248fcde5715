"""Check-ins for a target that has gone quiet, with `policy.idleTargets`."""

import shutil
from datetime import timedelta

import pytest

from model.scenes import configure
from pactive_core import Answer, Binding, Ended, NotReady, Pactive
from pactive_core.ledger import cache
from pactive_core.ledger.root import Root
from pactive_core.model.explain.story import story
from support.agents import Recorder, lift_limits
from support.ledger import events
from support.sessions import carry, outcome, switch_idle_on, talk

FIVE_MINUTES = timedelta(minutes=5)
CHECK_IN = "Anything next?"


class Agent(Recorder):
    not_ready = None

    def ready(self, binding):
        return self.not_ready


@pytest.fixture
def agent():
    return Agent()


@pytest.fixture
def p(root, clock, agent):
    """With all switches on, and a target that has yet to have a run."""
    p = Pactive(root, clock=clock, adapters={"recorder": agent})
    p.assistants.bind("default", adapter="recorder", confirm=True)
    switch_idle_on(p)
    configure(p, idleTargets=True, idlePrompt=CHECK_IN)
    return p


def work(p, **options):
    p.tasks.schedule("Work", "now", **options)
    p.tick()


def ticks(p, clock, times=3, every="10m"):
    for _ in range(times):
        clock.advance(every)
        p.tick()


@pytest.fixture
def held(p, clock):
    """The id of a check-in that a guard holds."""
    work(p)
    configure(p, minIntervalSeconds=600)
    ticks(p, clock, 1, "5m")
    run = p.runs.list()[0]
    assert (run.source, run.reason) == ("idle", "min-interval")
    return run.id


def test_the_check_in_comes_at_the_very_second_and_says_what_it_is(p, clock, agent):
    work(p)
    idle_at = clock.now + FIVE_MINUTES
    ticks(p, clock, 1, 299)
    assert (agent.texts, p.next_wake()) == (["Work"], idle_at)
    assert (p.why("default").reason, p.why("default").retry_at) == ("check-in", idle_at)

    ticks(p, clock, 1, 1)

    assert agent.texts == ["Work", CHECK_IN]
    header = agent.received[-1].prompt.splitlines()[0]
    assert "This is a check-in" in header
    assert "session" not in header
    (_, first_step), *_ = story(p.runs.get(agent.received[-1].id).steps)
    assert "since the target was idle" in first_step
    assert p.next_wake() is None


@pytest.mark.parametrize("most", [0, 1, 2])
def test_each_ok_run_begins_an_epoch_and_no_check_in_does(p, clock, agent, most):
    configure(p, maxPerEpoch=most)
    ticks(p, clock)
    for _ in range(2):
        work(p)
        ticks(p, clock, 4)
    assert agent.texts == (["Work"] + [CHECK_IN] * most) * 2


@pytest.mark.parametrize("receipt", [Answer("NO_REPLY"), Ended("failed")])
def test_another_turn_begins_no_epoch_but_breaks_the_silence(p, clock, agent, receipt):
    agent.reply = lambda handover: [receipt]
    work(p)
    ticks(p, clock)
    assert agent.texts == ["Work"]

    agent.reply = lambda handover: [Answer("done")]
    work(p)
    clock.advance("4m")
    agent.reply = lambda handover: [receipt]
    work(p)
    assert p.next_wake() == clock.now + FIVE_MINUTES


def test_a_script_neither_begins_an_epoch_nor_breaks_the_silence(p, clock, agent):
    p.tasks.schedule(None, "every 5m", script="echo fine", confirm=True)
    ticks(p, clock, 2)
    work(p)
    ticks(p, clock, 3, "5m")
    assert agent.texts == ["Work", CHECK_IN]


@pytest.mark.parametrize(
    "switch_off",
    [
        lambda p: p.config.unset("policy.idleTargets", confirm=True),
        lambda p: configure(p, "default", idleTargets=False),
        lambda p: p.config.set("idle.enabled", False, confirm=True),
        lambda p: p.assistants.disable("default", confirm=True),
        lambda p: p.assistants.pause("default"),
        lambda p: p.pause(),
        lambda p: p.assistants.unbind("default", confirm=True),
        lambda p: p.assistants.bind("default", adapter="recorder", options={"a": 1}, confirm=True),
    ],
)
def test_with_a_switch_off_or_a_new_target_nothing_fires_and_no_loop_wakes(p, clock, switch_off):
    work(p)
    switch_off(p)
    ticks(p, clock)
    assert (len(p.runs.list()), p.next_wake()) == (1, None)


def test_a_turn_at_the_old_target_begins_no_epoch_at_the_new(p, clock, agent):
    def rebind(handover):
        p.assistants.bind("default", adapter="recorder", options={"a": 1}, confirm=True)
        return [Answer("done")]

    agent.reply = rebind
    work(p)
    ticks(p, clock)
    assert agent.texts == ["Work"]


@pytest.mark.parametrize(("later", "check_ins"), [("23h", 1), ("90d", 0)])
def test_a_silence_that_is_days_old_gets_no_check_in(p, clock, agent, later, check_ins):
    configure(p, idleTargets=False)
    work(p)
    clock.advance(later)
    configure(p, idleTargets=True)
    ticks(p, clock)
    assert agent.texts.count(CHECK_IN) == check_ins


def test_none_is_triggered_while_a_run_is_open(p, clock, agent):
    work(p)
    agent.not_ready = NotReady("it is down")
    work(p)
    ticks(p, clock)
    assert [run.source for run in p.runs.list()] == ["task", "task"]
    assert p.next_wake() > clock.now


def test_a_held_check_in_is_one_run_and_goes_out_when_the_guard_lets_go(p, clock, agent, held):
    ticks(p, clock, 10, "1m")
    assert [each.id for each in agent.received[1:]] == [held]
    assert len(p.runs.list()) == 2


def test_a_check_in_that_a_person_cancels_does_not_come_again(p, clock, agent, held):
    p.runs.cancel(held)
    ticks(p, clock)
    assert agent.texts == ["Work"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_waiting_check_in_is_stale_once_other_work_comes(p, clock, agent, held, by_hand):
    task = p.tasks.schedule("More", "manual" if by_hand else "now")
    if by_hand:
        p.tasks.run(task.id)
    ticks(p, clock, 4)
    assert outcome(p, held) == ("stale", "other-work")
    assert agent.texts == ["Work", "More", CHECK_IN]


def test_a_waiting_check_in_is_called_off_with_the_key(p, held):
    configure(p, idleTargets=False)
    p.tick()
    assert outcome(p, held) == ("cancelled", "disabled")


@pytest.mark.parametrize("unbound", [False, True])
def test_a_targets_check_in_never_goes_to_a_session_or_the_outbox(p, held, session, unbound):
    if unbound:
        p.assistants.unbind("default", confirm=True)
    lift_limits(p)
    assert (session.take(), p.outbox.take()) == (None, None)
    p.tick()
    assert outcome(p, held) == (("stale", "target-changed") if unbound else ("ok", None))


@pytest.mark.parametrize("reason", ["busy", "input-pending"])
def test_the_silence_of_a_target_in_use_counts_from_when_it_is_free(p, clock, agent, reason):
    work(p)
    agent.not_ready = NotReady("a person is there", reason, 120)
    ticks(p, clock)
    first = p.runs.list()[0].id
    assert p.next_wake() > clock.now
    agent.not_ready = None

    ticks(p, clock, 1)

    assert (outcome(p, first), agent.texts) == (("stale", "person-returned"), ["Work"])
    assert p.next_wake() == clock.now + FIVE_MINUTES
    ticks(p, clock)
    assert (agent.texts, len(p.runs.list())) == (["Work", CHECK_IN], 3)


def test_the_hint_lets_cron_skip_its_ticks_until_the_check_in_and_after_it(p, root, clock):
    def is_skipped():
        return cache.skip_tick(Root(str(root)), clock.now.timestamp())

    work(p)
    clock.advance(299)
    assert is_skipped()
    clock.advance(1)
    assert not is_skipped()
    p.tick()
    clock.advance("1h")
    assert is_skipped()


def test_a_dry_run_shows_the_check_in_and_sends_nothing(p, root, clock, agent):
    work(p)
    clock.advance("5m")
    before = events(root)
    assert [event.type for event in p.tick(dry_run=True).events] == ["triggered", "claimed"]
    assert (events(root), agent.texts) == (before, ["Work"])


def test_only_a_tick_for_its_assistant_triggers_it(p, clock, agent):
    p.assistants.add("other", confirm=True)
    work(p)
    clock.advance("5m")
    p.tick("other")
    assert (p.outbox.take(), len(p.runs.list())) == (None, 1)
    p.tick()
    assert agent.texts == ["Work", CHECK_IN]


@pytest.mark.parametrize("most", [1, 3])
def test_the_forecast_has_the_check_ins_that_ticks_then_send(p, clock, agent, root, most):
    configure(p, maxPerEpoch=most)
    p.tasks.schedule("Work", "every 1h")
    [expected] = p.forecast(for_="3h", every="1m", turn="0s").assistants
    ticks(p, clock, 179, "1m")
    sent = [event["at"] for event in events(root, "claimed") if "taskId" not in event]
    [check_ins] = [each for each in expected.tasks if each.task_id is None]
    assert [f"{at:%FT%T}" for at in check_ins.at] == [at[:19] for at in sent]
    assert len(sent) == 2 * most


def test_a_clock_that_is_set_back_does_not_put_the_check_in_off(p, clock, agent):
    work(p)
    clock.now -= timedelta(hours=3)
    p.tick()
    ticks(p, clock, 1, "5m")
    assert agent.texts == ["Work", CHECK_IN]


def test_a_copy_does_not_repeat_the_check_in_of_its_original(p, root, clock, agent, tmp_path):
    work(p)
    shutil.copytree(root, tmp_path / "copy")
    ticks(p, clock, 1)
    copy = Pactive(tmp_path / "copy", clock=clock, adapters={"recorder": agent})
    copy.tick()
    copy.resume()
    ticks(copy, clock)
    assert agent.texts == ["Work", CHECK_IN]


@pytest.fixture
def pane(p, open_session, monkeypatch):
    """The session that is the target."""
    p.assistants.set_target("default", Binding("recorder", pane="ours"), confirm=True)
    with monkeypatch.context() as environment:
        environment.setenv("PACTIVE_PANE", "ours")
        return open_session("pane")


def carried(p, clock, session, times=3):
    """What the session gets while time passes and cron ticks."""
    texts = []
    for _ in range(times):
        ticks(p, clock, 1)
        texts.append(carry(session))
    return [text for text in texts if text]


@pytest.mark.parametrize("person", ["never", "before", "after"])
def test_a_panes_session_gets_one_check_in_for_one_silence(p, clock, agent, pane, person):
    for _ in range(2):
        if person == "before":
            talk(pane)
        work(p)
        assert carry(pane) == "Work"
        if person == "after":
            talk(pane)
        assert carried(p, clock, pane) == [CHECK_IN]
    assert agent.texts == []


def test_without_the_key_only_a_person_begins_a_panes_epoch(p, clock, pane):
    configure(p, idleTargets=False)
    work(p)
    assert carried(p, clock, pane) == ["Work"]
    talk(pane)
    assert carried(p, clock, pane) == [CHECK_IN]


def test_a_panes_check_in_waits_for_a_draft_and_goes_to_no_other_session(p, clock, pane, session):
    work(p)
    carry(pane)
    pane.show(input_pending=True)
    assert carried(p, clock, pane) == carried(p, clock, session) == []
    pane.show()
    assert (pane.take(), p.sessions.idleness("pane").idle_at) == (None, clock.now + FIVE_MINUTES)
    assert carried(p, clock, pane) == [CHECK_IN]


def test_a_pane_whose_session_has_closed_gets_none(p, clock, pane, session):
    work(p)
    carry(pane)
    pane.close()
    assert (carried(p, clock, session), len(p.runs.list())) == ([], 1)


def test_a_run_in_another_session_begins_no_epoch_of_the_target(p, clock, agent, session):
    session.prompted()
    session.tools.call("pactive_schedule", {"prompt": "Mine", "when": "now"})
    session.settled()
    assert carried(p, clock, session) == ["Mine", CHECK_IN]
    assert agent.texts == []


@pytest.mark.parametrize("how", ["schedule", "send"])
def test_what_a_check_in_leads_to_brings_no_further_check_in(p, clock, agent, monkeypatch, how):
    def deliver(handover, deliver=agent.deliver):
        if CHECK_IN in handover.prompt:
            own = p.as_agent(run_id=handover.id)
            own.tasks.schedule("Again", "5m") if how == "schedule" else own.send("default", "Again")
        return deliver(handover)

    monkeypatch.setattr(agent, "deliver", deliver)
    work(p)
    ticks(p, clock, 20)
    assert [run.status for run in p.runs.list()] == ["ok"] * 3


def test_a_check_in_that_was_held_for_over_a_day_is_stale(p, clock, held):
    p.pause()
    clock.advance("2d")
    p.resume()
    p.tick()
    assert outcome(p, held) == ("stale", "grace")
