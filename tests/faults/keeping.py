"""Writes a ledger with every type of event, as the next folder under `tests/fixtures/ledgers`.

For a new type of event, add its use here, and run: cd tests && python -m faults.keeping
"""

import json
import os
import shutil
import tempfile
import threading
from contextlib import chdir
from datetime import timedelta
from itertools import count
from pathlib import Path

from faults.forking import join_threads
from faults.kept import FOLDER, PROJECT, opened, shown_by, words_in
from pactive_core import (
    Answer,
    Arrived,
    Ended,
    Limited,
    MaybeSent,
    NotReady,
    NotSent,
    Target,
    WindowUsed,
)
from pactive_core.features.inbox.events import ChannelSpec, ConnectionSeen, CursorSaved, RoomSeen
from pactive_core.features.inbox.rules import sources
from pactive_core.testing import ManualClock
from support.agents import lift_limits
from support.histories import append, lay_out
from support.ledger import events, sealed, wait_for
from support.repositories import make_repository
from support.turns import lines

HERE = {"cwd": "/", "confirm": True}

DECLARED = """
[assistants.ops]
role = "You look after the build."

[assistants.ops.tasks.report]
prompt = "Write the word-every-day report"
when = "every day at 9:00"
"""


DECIDER = """
    case $(cat) in *word-note*) echo note 0.9;; *word-ignored*) echo ignore 0.9;;
    *) echo wake 0.9;; esac
"""
REPLY = 'echo "word-reply-$PACTIVE_EVENT_ID" >>"$PACTIVE_STATE_DIR/posted"'


class Scripted(Target):
    """What it does depends on the word in its prompt."""

    reports_usage = True
    access_levels = ("ask", "write")

    def __init__(self, story):
        self.story = story
        self.is_away = False
        self.refuses = False
        self.is_limited = False
        self.keys = []

    def credentials(self, binding):
        return self.keys

    def ready(self, binding):
        return NotReady("it is away") if self.is_away else None

    def deliver(self, handover):
        if self.refuses:
            return [NotSent("the door is shut")]
        if self.is_limited:
            reset = self.story.clock.now + timedelta(minutes=5)
            return [WindowUsed("five_hour", 100, reset), Limited("usage-limit", False, reset)]
        words = self.story.receive(handover)
        if "word-writes" in words:
            Path(handover.binding.command.cwd, "code").write_text("fixed\n")
        if "word-asks" in words:
            approvals = self.story.p.as_agent(run_id=handover.id).approvals
            approvals.ask("Bash", {"command": "make"}, is_wanted=lambda: False)
        if "word-raises" in words:
            raise RuntimeError("lost the line")
        if "word-fails" in words:
            return [Ended("failed", "exit-1", "it broke")]
        if "word-unsure" in words:
            return [MaybeSent("the line dropped")]
        if "word-answerless" in words:
            return [Arrived(), Ended("ended")]
        if "word-silent" in words:
            return [Answer("NO_REPLY")]
        return [Answer("好的 🙂", {"inputTokens": 5, "outputTokens": 2, "cost": 0.25}, memo="chat")]


class Story:
    def __init__(self, folder):
        self.folder, self.root = folder, folder / "state"
        self.clock = ManualClock("2027-01-01T00:00:00Z")
        self.agent = Scripted(self)
        self.p = opened(self.root, self.clock, self.agent)
        self.received = []

    def receive(self, delivery):
        claims = [each for each in events(self.root, "claimed") if each["runId"] == delivery.id]
        words = words_in(delivery.prompt)
        self.received += [(word, claims[-1]["seq"]) for word in words]
        return words

    def take(self, sender, *args):
        self.receive(delivery := sender.take(*args))
        return delivery.id

    def schedule(self, text, when="now", assistant="ops", **options):
        return self.p.tasks.schedule(text, when, assistant=assistant, **options).id

    def tick(self, after="1m"):
        self.clock.advance(after)
        self.p.tick()


def a_repair(story, p):
    lift_limits(p)
    append(story.root, b"rubbish\n")
    p.ledger.repair(confirm=True)
    append(story.root, b'{"type":"resu')
    p.resume()


def a_move(story, p):
    """Move twice, and put the second ledger in the first one's place, to be restored."""
    second = story.folder / "second"
    p.ledger.copy(second, confirm=True)
    opened(second, story.clock, story.agent).ledger.copy(story.folder / "third", confirm=True)
    for name in ("ledger.jsonl", "mark"):
        shutil.copy(second / name, story.root)


def a_restore(story, p):
    shutil.rmtree(story.root / "identity")
    p.resume()


def assistants(story, p):
    for name in ("ops", "运维", "gone"):
        p.assistants.add(name, confirm=True)
    p.assistants.bind("ops", adapter="scripted", confirm=True)
    p.assistants.enable("ops", confirm=True)
    story.schedule("word-never-taken", assistant="gone")
    story.tick()
    p.assistants.remove("gone", confirm=True)
    p.assistants.rename("运维", "desk", confirm=True)
    (story.folder / "pactive.toml").write_text(DECLARED)
    p.apply(story.folder / "pactive.toml", confirm=True)


def turns(story, p):
    story.schedule("word-every-hour", "every 1h", name="hourly", grace="3h")
    for text in ("提醒我 🙂\u2028word-plain", "word-silent", "word-raises"):
        story.schedule(text)
    story.schedule("word-fails", retries=1, confirm=True)
    story.tick()
    story.schedule("word-unsure", timeout="30s")
    story.tick()
    p.tasks.cancel(story.schedule("word-cancelled", "5m"))
    story.tick()
    p.tasks.run(story.schedule("word-early", "2d"))
    p.runs.retry(p.runs.list(status="noop")[0].id)
    story.tick()


def waiting(story, p):
    story.schedule("word-held")
    story.agent.is_away = True
    story.tick()
    story.agent.is_away, story.agent.refuses = False, True
    story.tick()
    story.agent.refuses = False
    p.config.set("policy.hourlyLimit", 0, assistant="ops", confirm=True)
    story.tick("1h")
    p.config.unset("policy.hourlyLimit", assistant="ops", confirm=True)
    story.tick("1h")


def a_usage_limit(story, p):
    story.agent.keys, story.agent.is_limited = ["a made-up key"], True
    story.schedule("word-after-a-limit")
    story.tick()
    story.agent.is_limited = False
    story.tick("5m")


def worktrees(story, p):
    p.assistants.add("coder", confirm=True)
    os.environ["XDG_DATA_HOME"] = str(story.folder / "data")
    repository = make_repository(story.folder / "repository")
    p.assistants.bind("coder", adapter="scripted", command="true", cwd=repository, confirm=True)
    del os.environ["XDG_DATA_HOME"]
    writing = {"assistant": "coder", "access": "write", "confirm": True}
    story.schedule("word-writes", **writing)
    story.tick()
    story.schedule("word-in-place", workdir="/", **writing)
    story.tick()
    p.assistants.remove("coder", confirm=True)


def the_outbox(story, p):
    story.schedule("word-late", assistant="desk", timeout="30s")
    late = story.take(p.outbox, "desk")
    story.tick()
    p.outbox.answer(late, "too late")


def a_session(story, p):
    p.assistants.enable("desk", confirm=True)
    p.config.set("idle.enabled", True, confirm=True)
    with p.sessions.open("chat", cwd=PROJECT, assistant="desk") as chat:
        chat.prompted()
        chat.tools.call("pactive_schedule", {"prompt": "word-spoken", "when": "1m"})
        chat.settled()
        story.clock.advance("1m")
        chat.answer(story.take(chat), "Said.")
        chat.compacted()
        story.clock.advance("6m")
        chat.answer(story.take(chat), "NO_REPLY")

        asked = story.schedule("word-requested", assistant="desk")
        story.tick()
        (person := threading.Thread(target=p.tasks.run, args=(asked,))).start()
        wait_for(lambda: events(story.root, "requested"))
        chat.arrived(run_id := story.take(chat))
        p.runs.cancel(run_id)
        chat.run_to_stop()
        person.join()
    p.config.unset("idle.enabled", confirm=True)


def supervision(story, p):
    story.schedule("word-unneeded", check="false", **HERE)
    story.schedule("word-answerless", done="false", **HERE)
    story.tick()
    kills_its_tick = ["sh", "-c", '[ -z "$(cat "$PACTIVE_STATE_DIR/tick")" ] || kill -9 $PPID']
    story.schedule("word-checked", check=kills_its_tick, **HERE)
    (story.root / "tick").write_text("doomed")
    join_threads()
    if not (pid := os.fork()):
        p.tick()
    os.waitpid(pid, 0)
    (story.root / "tick").unlink()
    story.tick()


def notices(story, p):
    p.notify.set("false", **HERE)
    stale = story.schedule("word-every-stale", "every 1h", grace="1m")
    story.tick("63m")
    p.notify.set("true", **HERE)
    p.tasks.cancel(stale)
    story.tick()


def a_flapping_task(story, p):
    check = ["sh", "-c", 'exit "$(cat "$PACTIVE_STATE_DIR/exit")"']
    flapping = story.schedule("word-every-flap", "every 5m", check=check, **HERE)
    for code in "21212":
        (story.root / "exit").write_text(code)
        story.tick("5m")
    p.tasks.cancel(flapping)
    expected = story.schedule("word-every-expected", "every 1h", expect="2h")
    story.clock.sleep("3h")
    story.tick()
    p.tasks.cancel(expected)


def sleep_and_a_wrong_clock(story, p):
    story.schedule("word-slept-in", assistant="desk")
    taken = story.take(p.outbox, "desk")
    story.clock.sleep("40m")
    p.outbox.answer(taken, "Done after all.")
    story.tick(-2 * 86400)
    story.tick(2 * 86400 + 60)


def messages(story, p):
    p.notify.unset(confirm=True)
    p.send("ops", "word-question", from_="desk", check_every="30s")
    story.tick()
    p.send("desk", "word-second-question")
    taken = story.take(p.outbox, "desk")
    (story.folder / "report.md").write_text("All is well.")
    with chdir(story.folder):
        p.artifacts.add("report.md", run=taken)
    p.outbox.answer(taken, "Here it is.")


def the_inbox(story, p):
    commands = {"decider": ["sh", "-c", " ".join(DECIDER.split())], "reply": ["sh", "-c", REPLY]}
    p.sources.add("chat", assistant="ops", confirm=True)
    p.inbox.put("chat", "word-unanswered", id="unanswered")
    story.tick()
    p.sources.remove("chat", confirm=True)
    p.sources.add("chat", assistant="ops", policy="append", **commands, **HERE)
    p.sources.room("chat", "lobby", route="decision", confirm=True)
    for name in ("heard", "appended", "heard"):
        p.inbox.put("chat", f"word-{name}", id=name, sender="ann")
    story.tick()
    for name in ("note-aside", "ignored", "wakes"):
        p.inbox.put("chat", f"word-{name}", id=name, room="lobby")
    story.tick()
    story.tick()


def a_chat(story, p):
    """Its channel never connects, so what the rooms are owed goes when the source does."""

    def add(change):
        channel = ChannelSpec("telegram", "/dev/null")
        source = sources.add(change, "phone", "ops", {"channel": channel})
        change.record(CursorSaved, source_id=source.id, cursor="s72594")
        change.record(ConnectionSeen, source_id=source.id, is_down=True)

    p._context.change(add)
    code = p.sources.pair("phone", confirm=True).code
    for number, text in enumerate((code, "/tasks", "word-from-the-owner", "word-more-of-it")):
        p.inbox.put("phone", text, id=number, sender="7", room="7", mention=True)
    story.tick()
    story.schedule("word-asks", access="ask", to="phone", confirm=True)
    story.tick()
    where = {"source_id": p.sources.get("phone").id, "room": "7"}
    p._context.change(lambda change: change.record(RoomSeen, is_direct=False, **where))
    p.sources.rename("phone", "mobile", confirm=True)
    p.sources.remove("mobile", plan_id=p.sources.removal("mobile").plan_id, confirm=True)


def memory(story, p):
    for slug in ("deploys", "deploys", "mistake"):
        p.memory.note(f"Note {len(events(story.root))}", slug=slug, tags=["ci"], assistant="ops")
    p.memory.forget("mistake", assistant="ops")
    p.memory.nothing_to_save("It was a quiet day.", assistant="ops")
    p.summaries.set("The build is green.", title="January", assistant="ops")
    p.focus.set("The build.", assistant="ops")


def an_erasure(story, p):
    p.memory.note("The password is hushed-up.", assistant="ops")
    p.send("desk", "Log in with hushed-up.")
    p.ledger.erase(text="hushed-up", confirm=True)


def what_is_left_open(story, p):
    story.clock.set(story.clock.now.replace(minute=0))
    p.tasks.pause("hourly")
    story.schedule("word-to-come", "1d", priority=2)
    story.schedule("word-every-other-hour", "every 2h", assistant="desk", times=3)
    story.schedule("word-in-flight", assistant="desk")
    story.take(p.outbox, "desk")
    story.schedule("word-waiting", assistant="desk")
    p.send("desk", "word-open-question", from_="ops", check_every="2d")
    p.inbox.put("chat", "word-last", id="last")
    p.tick()
    p.inbox.put("chat", "word-undecided", id="undecided", room="lobby")


CHAPTERS = [
    a_repair,
    a_move,
    a_restore,
    assistants,
    turns,
    waiting,
    a_usage_limit,
    worktrees,
    the_outbox,
    a_session,
    supervision,
    notices,
    a_flapping_task,
    sleep_and_a_wrong_clock,
    messages,
    the_inbox,
    a_chat,
    memory,
    an_erasure,
    what_is_left_open,
]


def keep(scratch, folder):
    story = Story(scratch)
    for chapter in CHAPTERS:
        chapter(story, story.p)
    posted, replies = lines(story.root / "posted"), events(story.root, "replying")
    story.received += [(word, each["seq"]) for word, each in zip(posted, replies, strict=True)]
    ledger = (story.root / "ledger.jsonl").read_bytes().replace(bytes(scratch), PROJECT.encode())
    lay_out(folder, sealed(ledger), (story.root / "mark").read_bytes())
    facts = {
        "end": story.clock.now.isoformat(),
        "received": story.received,
        "shown": shown_by(opened(folder, story.clock, story.agent)),
    }
    for local in ("identity", "cache"):
        shutil.rmtree(folder / local)
    text = json.dumps(facts, indent=1, ensure_ascii=False)
    (folder / "facts.json").write_text(f"{text}\n", encoding="utf-8")


if __name__ == "__main__":
    os.environ.clear()  # A stored command keeps some of it.
    os.environ.update(PATH="/usr/bin:/bin", TZ="Europe/Berlin")
    FOLDER.mkdir(parents=True, exist_ok=True)
    new = next(path for number in count(1) if not (path := FOLDER / str(number)).exists())
    with tempfile.TemporaryDirectory() as scratch:
        keep(Path(scratch).resolve(), new)
    print(new)
