from model.scenes import add, at, configure, drain, drain_at, last_run
from support.agents import lift_limits, with_recorder


def test_runs_go_oldest_first_across_assistants_whatever_their_priority(p, clock):
    lift_limits(p)
    add(p, "a", "b")
    p.tasks.schedule("third", "3m", assistant="a", priority=9)
    p.tasks.schedule("first", "1m", assistant="a", priority=-9)
    p.tasks.schedule("second", "2m", assistant="b")
    assert drain_at(p, clock, "00:10") == ["first", "second", "third"]


def test_within_a_minute_the_higher_priority_goes_first(p, clock):
    lift_limits(p)
    for text, when, priority in (
        ("d", "60s", -1),
        ("c", "80s", 0),
        ("b", "70s", 0),
        ("a", "119s", 1),
    ):
        p.tasks.schedule(text, when, priority=priority)
    assert drain_at(p, clock, "00:02") == ["a", "b", "c", "d"]


def test_the_last_place_under_the_global_limit_goes_to_the_oldest_run(root, clock):
    p, agent = with_recorder(root, clock, "a", "b", "c")
    p.config.set("globalGuard.hourlyLimit", 1, confirm=True)
    for name, when in ("a", "3m"), ("b", "1m"), ("c", "2m"):
        p.tasks.schedule(name, when, assistant=name)
    for time in "00:10", "01:10", "02:10":
        clock.set(at(time))
        p.tick()
    assert agent.texts == ["b", "c", "a"]


def test_a_held_run_does_not_hold_those_behind_it(p, clock):
    add(p, "a", "b")
    configure(p, "a", hourlyLimit=0)
    p.tasks.schedule("held", "1m", assistant="a")
    p.tasks.schedule("free", "2m", assistant="b")
    assert drain_at(p, clock, "00:02") == ["free"]


def test_one_run_is_in_flight_for_each_destination(p):
    lift_limits(p)
    p.tasks.schedule("first", "now")
    second = p.tasks.schedule("second", "now")
    delivery = p.outbox.take()
    assert (drain(p), last_run(p, second).reason) == ([], "busy")
    p.outbox.answer(delivery.id, "done")
    assert drain(p) == ["second"]
