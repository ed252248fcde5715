"""Each feature as a command and as a call of the library."""

import shlex
from collections import deque
from contextlib import chdir
from functools import partial
from itertools import count
from secrets import token_hex

from ways.bench import PROMPT, Work


def commands(bench):
    def run(line, given):
        bench.command(*(word.format(given) for word in shlex.split(line)))

    for name, line, _, *before in _features(bench):
        yield Work(name, partial(run, line), *before)


def library(bench):
    for name, _, call, *before in _features(bench):
        yield Work(name, call, *before)


def _features(bench):
    """Its name, its command, its call, and what comes before each. `{}` is what that returned."""
    for group in _ticks, _tasks, _outbox, _hearing, _remembering, _looking, _declaring:
        yield from group(bench, bench.p)


def _ticks(bench, p):
    def due(**options):
        return p.tasks.schedule(PROMPT, "now", assistant="bound", **options)

    def tick(_):
        return p.tick()

    yield "tick, nothing due", "tick", tick, p.tick
    yield "tick that delivers", "tick", tick, due
    yield "… with a --check", "tick", tick, partial(due, check="true", confirm=True)
    yield "tick --dry-run", "tick --dry-run", lambda _: p.tick(dry_run=True)
    yield "run", "run review", lambda _: p.tasks.run("review")
    yield "retry", f"retry {bench.run}", lambda _: p.runs.retry(bench.run), p.tick
    p.tick()


def _tasks(bench, p):
    numbers, rule = count(), "every weekday at 9:00"

    def task():
        return p.tasks.schedule(PROMPT, rule).id

    def text():
        return f"{PROMPT}{next(numbers)}"

    yield "schedule", f"schedule {{}} --when '{rule}'", lambda t: p.tasks.schedule(t, rule), text
    yield "edit", "edit own --prompt {}", lambda t: p.tasks.edit("own", prompt=t), text
    yield "cancel", "cancel {}", p.tasks.cancel, task
    yield "resume", "resume own", p.tasks.resume, lambda: p.tasks.pause("own").id
    yield "tasks", "tasks", lambda _: p.tasks.list()
    yield "when", f"when '{rule}'", lambda _: p.when(rule)
    yield "assistant ls", "assistant ls", lambda _: p.assistants.list()
    yield (
        "config set",
        "config set policy.timeoutSeconds {} --confirm",
        lambda seconds: p.config.set("policy.timeoutSeconds", seconds, confirm=True),
        lambda: 1800 + next(numbers),
    )


def _outbox(bench, p):
    def due():
        bench.end_turns()
        p.tasks.schedule(PROMPT, "now")

    def taken():
        due()
        return p.outbox.take("default").id

    def take(_):
        return p.outbox.take("default")

    yield "outbox take", "outbox take --assistant default", take, due
    yield "outbox answer", "outbox answer {} Done.", lambda r: p.outbox.answer(r, "Done."), taken
    due()
    p.config.set("policy.hourlyLimit", 0, assistant="default", confirm=True)
    assert take(None) is None
    yield "outbox take, all held", "outbox take --assistant default", take
    p.config.unset("policy.hourlyLimit", assistant="default", confirm=True)
    yield "outbox ls", "outbox ls", lambda _: p.outbox.list()


def _hearing(bench, p):
    def put(event_id):
        return p.inbox.put("hook", PROMPT, id=event_id)

    yield "send", f"send default '{PROMPT}'", lambda _: p.send("default", PROMPT)
    yield "inbox put", f"inbox put hook '{PROMPT}' --id {{}}", put, lambda: token_hex(8)
    yield "source ls", "source ls", lambda _: p.sources.list()


def _remembering(bench, p):
    file = bench.folder / "report.md"

    def text():
        return f"{token_hex(8)} {PROMPT}"

    def report():
        file.write_text(text() * 500)

    yield "memory note", "memory note {}", p.memory.note, text
    yield "memory ls", "memory ls", lambda _: p.memory.list()
    yield "summary set", "summary set {}", p.summaries.set, text
    p.tasks.schedule(PROMPT, "now")
    run = p.outbox.take("default").id
    with chdir(bench.folder):
        add = f"artifact add {file} --run {run}"
        yield "artifact add, 100 KB", add, lambda _: p.artifacts.add(file, run=run), report
    yield "artifact ls", "artifact ls", lambda _: p.artifacts.list()
    bench.end_turns()


def _looking(bench, p):
    yield "runs", "runs", lambda _: p.runs.list()
    yield "runs --status stale", "runs --status stale", lambda _: p.runs.list(status="stale")
    yield "runs show", f"runs show {bench.run}", lambda _: p.runs.get(bench.run)
    yield "why", "why default", lambda _: p.why("default")
    yield "status", "status", lambda _: p.status()
    yield "usage", "usage", lambda _: p.usage()
    yield "log, all of it", "log --json", lambda _: deque(p.ledger.events(), maxlen=0)
    yield "doctor", "doctor", lambda _: p.doctor()


def _declaring(bench, p):
    file, numbers = bench.folder / "pactive.toml", count()

    def edited():
        tasks = (
            f'tasks.t{n} = {{prompt = "Look {next(numbers)}", when = "@daily"}}' for n in range(10)
        )
        file.write_text("\n".join(["[assistants.declared]", *tasks]))

    yield "plan, 10 tasks", "plan", lambda _: p.plan(file), edited
    yield "apply", "apply --confirm", lambda _: p.apply(file, confirm=True), edited
    yield "export", "export", lambda _: p.export()
    yield "forecast, a day", "forecast --for 1d", lambda _: p.forecast(for_="1d")
