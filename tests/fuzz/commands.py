"""Commands in a chat and in a session, one to a line, each after the word for who types it."""

from fuzz.varying import vary_bytes
from pactive_core import Pactive
from pactive_core.adapter import Message
from pactive_core.events import CommandReceived
from pactive_core.features.inbox.jobs.messages import take
from pactive_core.slash.chat import answer_to
from pactive_core.testing import ManualClock

WORDS = [
    *("approve", "deny", "cancel", "stop", "pause", "resume", "retry", "snooze", "remind", "idle"),
    *("status", "tasks", "pair", "all", "last", "ops/theirs", "theirs", "ours", "proposal", "on"),
    *("t-", "r-", "#1", "／", "?", "10m", "friday", ":", "\nowner /", "\nagent ", "\nstranger /"),
]


def seeds():
    return [
        b"owner /cancel ours\nowner /approve 12345\nowner /pause theirs\nowner /status",
        b"stranger /approve proposal\nstranger /resume ours\nowner /deny proposal",
        b"agent approve proposal\nagent resume ours\nperson remind 10m stretch\nperson snooze ours",
    ]


def vary(data, random):
    return vary_bytes(data, random, WORDS)


def check(data, folder):
    p = Pactive(folder / "state", clock=ManualClock("2027-01-01T00:00:00Z"))
    p.assistants.add("ops", confirm=True)
    theirs = p.tasks.schedule("Theirs", "1h", name="theirs", assistant="ops")
    ours = p.tasks.pause(p.tasks.schedule("Ours", "1h", name="ours"))
    agent = p.as_agent(assistant="default")
    proposal = agent.tasks.schedule("Again", "every 2h", name="proposal")
    (env := folder / "env").write_text("TELEGRAM_BOT_TOKEN=1:x")
    chat = {"channel": "telegram", "env_file": env, "options": {"url": "http://127.0.0.1:1"}}
    chat |= {"owner_rooms": ["owner"], "senders": ["stranger"]}
    source = p.sources.add("chat", assistant="default", confirm=True, **chat)  # It never connects.

    def held(*tasks):
        """Return, for each of the tasks that is live, whether it waits for a person."""
        ids = {task.id for task in tasks}
        return {each.id: each.paused or each.proposed for each in p.tasks.list() if each.id in ids}

    commands = p.ledger.events(types=CommandReceived)
    for number, line in enumerate(data.decode(errors="replace").split("\n")[:6]):
        who, _, text = line.partition(" ")
        own, other = held(ours, proposal), held(theirs)
        if who in ("owner", "stranger"):
            message = Message(id=str(number), room=who, sender=who, text=text, is_direct=True)
            take(p._context, source.id, message)
            commands = p.ledger.events(types=CommandReceived, after=commands.cursor)
            for received in commands:
                assert who == "owner", "a stranger gave a command"
                assert answer_to(p._context, received)
        else:
            assert (p if who == "person" else agent).slash_commands.run(text).text
        if who not in ("owner", "person"):
            assert held(ours, proposal).items() <= own.items(), "it had a person's rights"
        if who == "stranger":
            assert held(ours, proposal) == own
        if who != "person":
            assert held(theirs) == other, "it reached another assistant's task"
