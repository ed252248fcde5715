from model.scenes import at, configure
from support.agents import with_recorder


def test_the_next_wake_is_the_soonest_task_that_can_fire(p):
    assert p.next_wake() is None
    p.tasks.schedule("x", "2h")
    soon = p.tasks.schedule("x", "1h")
    assert p.next_wake() == at("01:00")
    p.tasks.pause(soon.id)
    assert p.next_wake() == at("02:00")
    p.pause()
    assert p.next_wake() is None


def test_a_loop_that_sleeps_until_each_wake_sends_everything_as_soon_as_it_may(root, clock):
    p, agent = with_recorder(root, clock)
    configure(p, quietHours="00:00-07:00", hourlyLimit=2)
    for text in "abc":
        p.tasks.schedule(text, "1h")
    woke = []
    while (wake := p.next_wake()) and len(woke) < 10:
        clock.set(wake)
        p.tick()
        woke.append(wake)
    assert woke == [at("01:00"), at("07:00"), at("07:00:30"), at("07:01"), at("08:00")]
    assert agent.texts == ["a", "b", "c"]
