"""What a host says to the bridge, line by line. `RUN` stands for the last run that it was given."""

import msgspec

from fuzz.varying import as_lines, vary_lines
from pactive_adapters.bridge import protocol
from pactive_adapters.bridge.serve import Bridge
from pactive_core import Pactive
from pactive_core.testing import ManualClock
from support.agents import lift_limits

WORDS = [
    *("open", "close", "state", "prompted", "sent", "refused", "delivered", "replied", "settled"),
    *("chat", "other", "RUN", "aborted", "error", "NO_REPLY", "every 1s", "now", "tasks", "mine"),
    *("ls", "show", "forget", "nothing", "owner", "task:mine", "room:a/b", "default"),
    *("command", "complete", "compacted", "snooze", "remind 1m x", "pause all", "cancel "),
]
KEYS = ["id", "busy", "inputPending", "byPerson", "detail", "usage", "until", "times", "cost"]


def seeds():
    def say(type, **fields):
        return {"type": type, "session": "chat", **fields}

    def tool(name, /, **arguments):
        return say("tool", id=1, name=f"pactive_{name}", arguments=arguments)

    def typed(text):
        return say("command", id=2, text=text, byPerson=True)

    start = [
        say("hello", protocol=protocol.PROTOCOL, host="test", compact=True),
        say("open", cwd="/", shows=["notice", "footer", "bell", "fold"]),
    ]
    usage = {"inputTokens": 3, "outputTokens": 4, "totalTokens": 7, "cost": 0.1}
    turn = [say("sent", run="RUN"), say("delivered", run="RUN")]
    stories = [
        [*turn, say("replied", text="done", usage=usage), say("settled"), say("close")],
        [say("state", busy=True), say("refused", run="RUN", reason="busy"), say("state"), *turn],
        [*turn, say("prompted"), say("settled", stop="error", detail="it broke"), say("command")],
        [
            say("prompted"),
            tool("schedule", prompt="look", when="every 1h", until="2d", times=3, name="mine"),
            tool("edit", task="mine", when="10m"),
            tool("why", id="mine"),
            tool("config", key="policy.hourlyLimit"),
            tool("cancel", task="mine"),
        ],
        [
            say("prompted"),
            tool("send", to="ops", text="hello", check_every="30m"),
            tool("memory", action="note", text="a fact", slug="fact", tags="a,b", confidence=0.5),
            tool("memory", action="consolidate", text="facts", slug="all", slugs="fact"),
            tool("summary", text="so far", thread="peer:ops", title="Ops", if_rev=0),
            tool("focus", text="outages"),
            tool("call", tool="memory", arguments={"action": "ls"}),
        ],
        [*turn, say("replied", text="NO_REPLY"), say("settled"), say("compacted"), typed("retry")],
        [
            *map(typed, ("remind in 10 minutes stretch", "snooze stretch 1h", "pause", "list all")),
            say("complete", id=3, text="resume "),
            *map(typed, ("resume poll", "approve", "idle on", "cancel stretch")),
        ],
    ]
    return [as_lines(start + story) for story in stories]


def vary(data, random):
    return vary_lines(data, random, WORDS, KEYS)


def check(data, folder):
    clock = ManualClock("2027-01-01T00:00:00Z")
    p = Pactive(folder / "state", clock=clock)
    lift_limits(p)
    p.assistants.add("ops", confirm=True)
    p.tasks.schedule("poll", "every 1m")
    heard, given, taken = [], [], set()
    bridge = Bridge(p, lambda message: heard.append(_over_the_wire(message)))
    try:
        for line in data.splitlines():
            line = line.replace(b"RUN", (given or ["none"])[-1].encode())
            heard.clear()
            clock.advance("1m")
            bridge.receive(line)
            assert bridge.step() > 0, "its loop would spin"
            message = _check_reply(line, heard)
            if isinstance(message, protocol.Refused):
                taken.discard(message.run)
            for run in (each["run"] for each in heard if each["type"] == "deliver"):
                assert run not in taken, "a run was sent twice"
                taken.add(run)
                given.append(run)
    finally:
        bridge.close()
    assert p.ledger.verify().ok
    Pactive(folder / "state", clock=clock).runs.list()


def _over_the_wire(message):
    return msgspec.json.decode(msgspec.json.encode(message))


def _check_reply(line, heard):
    """A request has one reply, with its id. So has a bad line, and news has none."""
    kinds = ("hello", "result", "completions", "error")
    replies = [(each["type"], each.get("id")) for each in heard if each["type"] in kinds]
    if replies == [("error", None)]:
        return None
    message = protocol.decoder.decode(line)
    kind = {protocol.Hello: "hello", protocol.Complete: "completions"}.get(type(message), "result")
    assert replies == ([] if isinstance(message, protocol.InSession) else [(kind, message.id)])
    return message
