"""Short uses of pactive for a fault to strike, and what must hold after any of them.

The judge is `Case.heard`, a file outside the state root that agents and callers write to.
"""

import os
from collections import Counter
from datetime import UTC, datetime, timedelta

from pactive_core import LedgerError, Pactive
from support.agents import lift_limits
from support.histories import append, as_format_1, holding
from support.ledger import events

START = datetime(2027, 1, 1, tzinfo=UTC)
LONG_ANSWER = "0" * 70_000
SECRET = "hushed-up"

_AGENT = """
    grep -o 'word-[a-z]*' | sed 's/^/received /' >>"$PACTIVE_STATE_DIR/../../heard"
    printf %070000d 0
"""
_SCRIPT = f"echo word-script | {{ {_AGENT} }}"
_REPLY = 'echo "posted $PACTIVE_EVENT_ID" >>"$PACTIVE_STATE_DIR/../../heard"'


class Case:
    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "disk" / "state"
        self.root.parent.mkdir(parents=True)

    def open(self):
        return Pactive(self.root, clock=self.now)

    def now(self):
        """Every process reads the same clock."""
        return START + timedelta(hours=len(self.heard("hour")))

    def note(self, kind, word="-"):
        with (self.folder / "heard").open("ab") as file:
            os.writev(file.fileno(), [f"{kind} {word}\n".encode()])  # A call that no fault strikes.

    def heard(self, kind):
        path = self.folder / "heard"
        lines = path.read_text().splitlines() if path.exists() else []
        return [line.split()[1] for line in lines if line.startswith(f"{kind} ")]

    def ask(self, word, call, *args, **options):
        """A call that is to make `word` reach an agent."""
        try:
            call(*args, **options)
        except LedgerError:
            self.note("refused", word)
            raise
        self.note("accepted", word)

    def schedule(self, p, word, **options):
        self.ask(word, p.tasks.schedule, word, "now", **options)

    def receive(self, delivery):
        for word in delivery.prompt.split():
            if word.startswith("word-"):
                self.note("received", word)

    def bind(self, p):
        p.assistants.bind("default", command=["sh", "-c", _AGENT], cwd="/", confirm=True)

    def an_hour_later(self):
        """Every deadline has passed, and all that may still go out does."""
        self.note("hour")
        p = self.open()
        p.tick()
        while taken := p.outbox.take():
            self.receive(taken)
            p.outbox.answer(taken.id, LONG_ANSWER)


def first_write(case):
    yield
    case.schedule(case.open(), "word-first")


def torn_line_and_snapshot(case):
    p = case.open()
    lift_limits(p)
    case.schedule(p, "word-before")
    append(case.root, b'{"type":"sched')
    yield
    case.ask("word-long", p.tasks.schedule, "long " * 14_000 + "word-long", "now")


def tick(case):
    p = case.open()
    lift_limits(p)
    case.bind(p)
    case.schedule(p, "word-one")
    case.schedule(p, "word-two")
    yield
    p.tick()
    for run in p.runs.list(status="ok"):
        case.note("answered", run.id)


def supervised_tick(case):
    p = case.open()
    case.bind(p)
    p.notify.set("true", cwd="/", confirm=True)
    is_done = ["sh", "-c", 'grep -q received "$PACTIVE_STATE_DIR/../../heard"']
    case.schedule(p, "word-checked", check="true", done=is_done, cwd="/", confirm=True)
    yield
    p.tick()


def outbox(case):
    p = case.open()
    case.schedule(p, "word-taken")
    yield
    if taken := p.outbox.take():
        case.receive(taken)
        if p.outbox.answer(taken.id, LONG_ANSWER).status == "ok":
            case.note("answered", taken.id)


def batch(case):
    """A worker takes two runs in one write."""
    p = case.open()
    p.assistants.add("other", confirm=True)
    case.schedule(p, "word-one")
    case.schedule(p, "word-two", assistant="other")
    yield
    with p.deliveries(on_fault=lambda fault: deliveries.stop()) as deliveries:
        taken = deliveries.next_batch(2)
        for each in taken:
            case.receive(each)
        for each in taken:
            if p.outbox.answer(each, LONG_ANSWER).status == "ok":
                case.note("answered", each.id)


def limit_after_work(case):
    """The turn has begun its work, so its prompt must not come again after the reset."""
    p = case.open()
    case.schedule(p, "word-begun", retries=1, confirm=True)
    case.receive(taken := p.outbox.take())
    yield
    p.outbox.limited(taken, resets_at="10m")


def pipeline(case):
    """A script is followed by a watch, whose word is in its prompt only as the change."""
    p = case.open()
    case.bind(p)
    here = {"cwd": "/", "confirm": True}
    first = p.tasks.schedule(None, "now", script=["sh", "-c", _SCRIPT], **here)
    p.tasks.schedule("Look.", f"after {first.id}", on_change="echo word-next", **here)
    case.note("accepted", "word-script")
    case.note("owed-after-a-success", "word-next")
    yield
    p.tick()
    p.tick()


def session(case):
    p = case.open()
    lift_limits(p)
    yield
    with p.sessions.open("chat", cwd="/") as chat:
        chat.prompted()
        case.schedule(p, "word-spoken")
        chat.settled()
        if delivery := chat.take():
            case.receive(delivery)
            chat.arrived(delivery.id)
            chat.answer(delivery.id, LONG_ANSWER)


def message(case):
    p = case.open()
    lift_limits(p)
    case.bind(p)
    yield
    case.ask("word-asked", p.send, "default", "word-asked", from_="default")
    p.tick()


def inbox(case):
    """An event is put, decided on, answered and replied to."""
    p = case.open()
    case.bind(p)
    p.assistants.enable("default", confirm=True)
    commands = {"decider": "echo wake 1", "reply": ["sh", "-c", _REPLY], "cwd": "/"}
    p.sources.add("chat", assistant="default", route="decision", confirm=True, **commands)
    yield
    case.ask("word-heard", p.inbox.put, "chat", "word-heard", id="1", mention=True)
    p.tick()
    p.tick()


def repair(case):
    """Of a backup that lacks a prompt's hand-over, and has a line of rubbish."""
    p, ledger = case.open(), case.root / "ledger.jsonl"
    case.bind(p)
    case.schedule(p, "word-sent")
    backup = ledger.read_bytes()
    p.tick()
    ledger.write_bytes(backup + b"rubbish\n")
    case.note("damaged")
    yield
    case.open().ledger.repair(confirm=True)
    case.note("repaired")


def restore(case):
    """Of a ledger and a watermark that lack a prompt's hand-over. The closing is struck."""
    p = case.open()
    case.bind(p)
    lift_limits(p)
    case.schedule(p, "word-first")
    p.tick()
    case.schedule(p, "word-sent")
    backup = {name: (case.root / name).read_bytes() for name in ("ledger.jsonl", "mark")}
    p.tick()
    for name, content in backup.items():
        (case.root / name).write_bytes(content)
    case.note("restored")
    yield
    case.open().tick()


def erase(case):
    """Of a text in each kind of file. A prompt that is sent without it has the word `word-`."""
    p = case.open()
    case.bind(p)
    lift_limits(p)
    case.schedule(p, "word-sent")
    p.send("default", f"word-asked {SECRET}")
    p.tick()
    p.tasks.schedule(f"word-{SECRET}", "now")
    case.schedule(p, "word-untouched")
    for name in ("answers/stray.txt", "artifacts/0a1b", "cache/snapshot", "daemon.log"):
        (case.root / name).parent.mkdir(exist_ok=True)
        (case.root / name).write_text(f"It is {SECRET}.")
    append(case.root, f'{{"type":"scheduled","task":{{"prompt":"{SECRET}'.encode())
    case.note("erasing")
    yield
    p.ledger.erase(text=SECRET, confirm=True)
    case.note("erased")


def step_from_format_1(case):
    p = case.open()
    case.bind(p)
    lift_limits(p)
    case.schedule(p, "word-sent")
    p.tick()
    case.schedule(p, "word-old")
    as_format_1(case.root)
    yield
    case.schedule(case.open(), "word-new")


SCENES = [
    first_write,
    torn_line_and_snapshot,
    tick,
    supervised_tick,
    outbox,
    batch,
    limit_after_work,
    pipeline,
    session,
    message,
    inbox,
    repair,
    restore,
    erase,
    step_from_format_1,
]
"""Each is a generator. What comes after its `yield` is struck."""


def judge(case, may_lose):
    """With `may_lose`, a prompt may have stopped between its claim and its sending."""
    p = case.open()
    if case.heard("damaged"):
        assert not (p.ledger.repair(confirm=True).repaired and case.heard("repaired"))
        kept = [path.read_bytes() for path in case.root.glob("*.damaged")]
        assert any(each.endswith(b"rubbish\n") for each in kept), "the original is gone"
        p.resume()
    if case.heard("restored"):
        p.resume()
    assert not (findings := p.ledger.verify().findings), findings
    if case.heard("erasing"):
        _judge_erasure(case, p)
    for _ in range(3):
        case.an_hour_later()

    assert bool(events(case.root, "restored")) == bool(case.heard("restored"))
    received, runs = Counter(case.heard("received")), p.runs.list(limit=None)
    assert set(received.values()) <= {1}, f"sent twice: {received}"
    assert len(case.heard("posted")) <= 1, "a reply was posted twice"
    assert not received.keys() & case.heard("refused"), "a refused prompt was sent"
    assert all(run.state == "closed" for run in runs), runs
    went_well = [run.id for run in runs if run.status == "ok"]
    owed = case.heard("owed-after-a-success") if went_well else ()
    unsent = {*case.heard("accepted"), *owed} - received.keys()
    unknown = [run for run in runs if run.status == "unknown"]
    assert len(unsent) <= (len(unknown) if may_lose else 0), f"lost: {unsent} {runs}"
    assert len(went_well) <= len(received), "a run is ok, and no agent had it"
    assert set(case.heard("answered")) <= set(went_well), "an answer that was reported is gone"
    assert all(p.runs.get(run_id).answer == LONG_ANSWER for run_id in went_well)
    assert p.ledger.verify().ok


def _judge_erasure(case, p):
    is_recorded = events(case.root, "erased")
    assert is_recorded or not case.heard("erased"), "an erasure that was reported is not recorded"
    assert not (is_recorded and holding(case.root, SECRET)), "the record claims too much"
    case.an_hour_later()
    assert "word-" not in case.heard("received"), "a prompt was sent without a part"
    p.ledger.erase(text=SECRET, confirm=True)
    assert not holding(case.root, SECRET)
