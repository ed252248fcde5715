"""`pactive.toml`: it is refused whole, or it is applied, stays applied and can be exported."""

import tomllib
from contextlib import suppress

import tomli_w

from fuzz import when
from fuzz.varying import vary_text, vary_tree
from pactive_core import HostMissing, InvalidValue, Pactive
from pactive_core.features.manifest.rules.schema import SourceTable, TargetEntry, TaskTable
from pactive_core.testing import ManualClock

WORDS = [*when.FORMS, "UTC", "Asia/Tokyo", "command", "true", ".", "ops", "none"]
WORDS += ["manual", "after a", "after ops/b"]
KEYS = [*TaskTable.__struct_encode_fields__, *TargetEntry.__struct_encode_fields__, "scope"]
KEYS += [*SourceTable.__struct_encode_fields__, "notify"]
FILES = [
    """
    timezone = "Europe/Berlin"
    policy = { quietHours = "23:00-06:00", dailyCostLimit = 2.5, cooldownSeconds = "2m" }
    [assistants.ops]
    title = "Ops"
    role = "You watch."
    scope = "src/*"
    enabled = true
    policy.hourlyLimit = "none"
    tasks.report = { prompt = "Report.", when = "every weekday at 9:00", grace = "2h" }
    tasks.once = { prompt = "Once.", when = 2027-07-01T09:00:00, tz = "UTC", priority = 2 }
    """,
    """
    [assistants."运维".target]
    command = "cat -n"
    cwd = "."
    options = { a = [1, { b = "c" }] }
    [assistants."运维".tasks.poll]
    prompt = "Poll."
    when = "every 10m"
    until = "30d"
    times = 9
    check = ["test", "-e", "flag"]
    done = "true"
    retries = 1
    expect = "1d"
    """,
    """
    [assistants.ops]
    target = { command = ["sh", "-c", "cat"] }
    tasks.a = { prompt = "A.", when = "0 9 * * *", outbound = true, timeout = "5m" }
    tasks.b = { prompt = "B.", when = "every 7h", outbound = true, urgent = true }
    """,
    """
    paused = true
    notify = { command = "cat", cwd = "." }
    [assistants.ops]
    paused = true
    notify.command = ["cat", "-n"]
    tasks.a = { prompt = "A.", when = "@daily", paused = true }
    tasks.b = { script = "true", when = "after c", notify = "trouble", mustAnswer = true }
    tasks.c = { prompt = "C.", when = "manual", onChange = "date" }
    [sources.chat]
    assistant = "ops"
    route = "decision"
    senders = ["ann", 42]
    allow = "memory,send"
    maxWaiting = 5
    decider = "true"
    reply = { command = "cat", cwd = "/" }
    rooms."#ops" = { capture = "mention", policy = "append" }
    paused = true
    """,
]


def seeds():
    return [text.encode() for text in FILES]


def vary(data, random):
    text = data.decode(errors="replace")
    with suppress(ValueError, TypeError, RecursionError):  # Not all that is varied fits in TOML.
        vary_tree(document := tomllib.loads(text), random, WORDS, KEYS)
        return tomli_w.dumps(document).encode()
    return vary_text(text, random, [*'[]{}=".,', "nan", "inf"]).encode(errors="surrogatepass")


def check(data, folder):
    clock, file = ManualClock("2027-01-01T00:00:00Z"), folder / "pactive.toml"
    p = Pactive(folder / "state", clock=clock)
    file.write_bytes(data)
    try:
        plan = p.plan(file)
    except (InvalidValue, HostMissing):
        return
    if plan.problems:
        return
    assert p.apply(file, plan_id=plan.plan_id, confirm=True).changes == plan.changes
    assert p.ledger.verify().ok

    exported = p.export().text
    file.write_bytes(exported.encode())
    assert p.plan(file).changes == ()
    twin = Pactive(folder / "twin", clock=clock)
    twin.apply(file, confirm=True)
    assert tomllib.loads(twin.export().text) == tomllib.loads(exported)
