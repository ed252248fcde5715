"""The state machine's rules for pipelines, scripts, watches, workers, replies and erasing."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from support.histories import holding
from support.simulation.commands import REPLY, WATCH
from support.simulation.world import MOODS

one_of = st.sampled_from
index = st.integers(0, 5)
SECRET = "hushed-up"


class FeatureRules:
    """A part of `Promises`, whose other rules edit, pause, cancel and retry what these make."""

    def add(self, prompt, when, who, **options):
        schedule, assistant = self.p.tasks.schedule, self.assistant(who)
        return self.do(schedule, prompt, when, assistant=assistant, confirm=True, **options)

    def work(self, *gaps):
        for seconds in gaps:
            self.tick(seconds)
            self.take(0)
            self.report(0, "answer")

    @rule(
        when=one_of(["now", "every 1h", "manual"]),
        is_script=st.booleans(),
        owners=st.lists(index, min_size=2, max_size=3),
        options=one_of([{}, {"retries": 1}, {"times": 2}]),
    )
    def build_a_pipeline(self, when, is_script, owners, options):
        script = {"script": self.world.commands.script} if is_script else {}
        step = self.add(None if is_script else "begin", when, owners[0], **script, **options)
        for who in owners[1:]:
            step = step and self.add("go on", f"after {step.id}", who, **options)
        self.work(0, 601, 3600)

    @rule(task=index, who=index)
    def follow_a_task(self, task, who):
        self.add("go on", f"after {self.task(task)}", who)

    @rule(who=index, order=one_of([{}, {"retries": 1}, {"check": "true"}]))
    def watch(self, who, order):
        self.add("look", "every 1h", who, on_change=WATCH, **order)
        self.work(3600)

    @rule(changes=st.lists(st.booleans(), min_size=1, max_size=3), mood=one_of(MOODS))
    def let_what_is_watched_change(self, changes, mood):
        for has_changed in changes:
            self.world.commands.items += has_changed
            self.world.agents["second"].mood, mood = mood, "answers"
            self.work(3600)

    @rule(most=one_of([1, 2, 100]), ends=one_of([None, "answer", "release", "limited"]))
    def serve_as_a_worker(self, most, ends):
        for who in (*range(3), *range(3)):
            self.schedule("now", who, {})
        for seconds in (0, 0, 0, 61):
            self.move_the_clock(seconds)
            self.take_a_batch(most, ends)

    @rule(most=one_of([1, 2, 100]), ends=one_of([None, "answer"]))
    def take_a_batch(self, most, ends):
        world, outbox = self.world, self.p.outbox
        for delivery in world.take_a_batch(most):
            if ends == "release":
                self.do(outbox.release, delivery)
                continue
            world.receive(delivery)
            self.taken.append(delivery.id)
            if ends == "limited":
                world.untouched[delivery.id] += 1
                self.do(outbox.limited, delivery, has_worked=False)
            elif ends:
                self.report(0, ends)

    @rule(who=index, ids=st.lists(one_of("abcd"), min_size=1, max_size=3))
    def write_from_outside(self, who, ids):
        assistant = self.assistant(who)
        self.do(self.p.assistants.enable, assistant, confirm=True)
        self.do(self.p.sources.add, "chat", assistant=assistant, reply=REPLY, confirm=True)
        for id in ids:
            self.do(self.p.inbox.put, "chat", "a question", id=id)
            self.work(61)

    @rule(who=index, when=one_of(["now", "every 1h"]), ticks=st.booleans())
    def leak_and_erase(self, who, when, ticks):
        self.add(f"The password is {SECRET}.", when, who)
        self.do(self.p.send, self.assistant(who), f"It is {SECRET}.")
        if ticks:
            self.tick(0)
            self.take(0)
        self.world.erase(text=SECRET)
        assert not holding(self.world.root, SECRET)

    @rule(run=index, who=index, by=one_of(["run", "assistant", "before"]))
    def erase(self, run, who, by):
        ran = self.world.received[::-1][run : run + 1]
        values = {"run": "".join(ran) or "last", "assistant": self.assistant(who), "before": "1m"}
        self.world.erase(**{by: values[by]})
