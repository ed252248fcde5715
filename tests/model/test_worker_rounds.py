"""A worker's rounds, which trust their indexes, miss nothing that a plain `take` finds."""

import random
from contextlib import suppress
from datetime import timedelta

import pytest

from pactive_core import Pactive, PactiveError
from pactive_core.model.round import Observations
from pactive_core.model.runs import outbox

USERS = "abcd"
OPTIONS = {}, {}, {"urgent": True}, {"priority": 5}, {"grace": "3m"}, {"retries": 1}
WHENS = "now", "now", "2m", "every 5m", "every 20m"


class Scene:
    """A worker that lives on, and random things that happen around it."""

    def __init__(self, p, clock, seed):
        self.p, self.clock, self.chance = p, clock, random.Random(seed)
        self.turns, self.tasks, self.wake_at = [], [], clock.now
        choice = self.chance.choice
        p.config.set("globalGuard.hourlyLimit", choice([6, 1000, 1000]), confirm=True)
        for user in USERS:
            limits = {"hourlyLimit": choice([2, 9]), "minIntervalSeconds": choice([0, 0, 60, 600])}
            config = {f"policy.{key}": value for key, value in limits.items()}
            p.assistants.add(user, enabled=True, config=config, confirm=True)

    def work(self):
        """Claim all that the worker finds, as it does before it sleeps, and return that."""
        scope = outbox.WorkerScope(capacity=5, worker_id="w-test")

        def one_round(change):
            result = outbox.worker_round(change, scope, Observations())
            self.wake_at = outbox.wake_at(change, result)
            return [delivery for _, delivery in result.deliveries]

        found = []
        while batch := self.p._context.change(one_round):
            found += batch
        self.turns += found
        return found

    def schedule(self):
        choice = self.chance.choice
        when = choice([*WHENS, *(f"after {task}" for task in self.tasks[-1:])])
        task = self.p.tasks.schedule("x", when, assistant=choice(USERS), **choice(OPTIONS))
        self.tasks.append(task.id)

    def report(self):
        if not self.turns:
            return
        turn, calls = self.turns.pop(self.chance.randrange(len(self.turns))), self.p.outbox
        reports = [lambda: calls.answer(turn, "Green")] * 3
        reports += lambda: calls.fail(turn, "Red"), lambda: calls.release(turn)
        reports += [lambda: calls.limited(turn, "offline", has_worked=False)] * 2
        self.chance.choice(reports)()

    def step_in(self):
        choice, tasks = self.chance.choice, self.p.tasks
        if self.tasks and choice([True, False]):
            choice([tasks.cancel, tasks.pause, tasks.resume])(choice(self.tasks))
        else:
            self.p.assistants.pause(choice(USERS), until="7m")

    def wait(self):
        self.clock.advance(timedelta(seconds=self.chance.choice([1, 20, 61, 300, 700, 1900])))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_a_worker_neither_misses_a_run_nor_sleeps_past_one(p, root, clock, seed):
    scene, plain = Scene(p, clock, seed), Pactive(root, clock=clock)
    acts = [scene.schedule] * 4 + [scene.report] * 3 + [scene.wait] * 3 + [scene.step_in]
    alive, claimed = p._context.store.storage.hold_worker("w-test"), 0
    for step in range(70):
        act, promised = scene.chance.choice(acts), scene.wake_at
        with suppress(PactiveError):  # Such as for a task that has ended.
            act()
        found = scene.work()
        claimed += len(found)

        if found and act == scene.wait:
            assert promised, step
            assert promised <= clock.now, step
        last = plain._context.store.dry_run(lambda change: change.state.seq)
        assert plain.outbox.take() is None, step
        assert not [*plain.ledger.events(after=last, types=["triggered", "outcome"])], step
    alive.release()
    assert claimed
