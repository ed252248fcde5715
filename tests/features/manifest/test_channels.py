"""Notify commands and sources in a file."""

import pytest

from pactive_core import InvalidValue, Pactive
from support.histories import lay_out, lines_of

OPS = '[assistants.ops]\nenabled = true\ntarget.command = "echo Seen."\n'
NOTIFY = 'notify.command = "true root"\n'
CHAT = '[sources.chat]\nassistant = "ops"\n'
ALL = f"""{NOTIFY}{OPS}notify.command = ["true", "own"]
{CHAT}senders = ["ann", 42]
allow = "Memory, focus"
reply = "cat"
rooms."#general".capture = "mention"
[sources.spare]
paused = true
"""
KEY = "Zq81xPl0vB7nTr5Kd3"


def steps(plan):
    return [" ".join(filter(None, (s.action, s.kind, s.assistant, s.name))) for s in plan.changes]


def test_a_file_sets_them_once_even_from_another_shell(p, apply, root, monkeypatch, tmp_path):
    assert steps(apply(ALL)) == [
        "create notify",
        "create assistant ops",
        "create notify ops",
        "create target ops",
        "create source chat",
        "create source spare",
    ]
    chat = p.sources.get("chat")
    assert (chat.senders, chat.allow) == (("ann", "42"), ("memory", "focus"))
    assert (chat.rooms["#general"].capture, chat.reply.cwd) == ("mention", str(tmp_path))
    before = lines_of(root)
    monkeypatch.setenv("PATH", "/somewhere/else")
    assert (apply(ALL).changes, lines_of(root)) == ((), before)


@pytest.mark.parametrize(
    "drift",
    [
        lambda p: p.notify.unset(confirm=True),
        lambda p: p.notify.set("cat", assistant="ops", confirm=True),
        lambda p: p.sources.edit("chat", senders=[], policy="append", listen="cat", confirm=True),
        lambda p: p.sources.room("chat", "#other", policy="preempt", confirm=True),
        lambda p: p.sources.unbind("chat", confirm=True),
        lambda p: p.sources.remove("chat", confirm=True),
        lambda p: p.sources.resume("spare", confirm=True),
    ],
)
def test_what_a_command_changed_is_put_back(p, apply, drift):
    apply(ALL)
    declared = p.export()
    drift(p)
    assert len(apply(ALL).changes) == 1
    assert p.export() == declared


def test_what_leaves_the_file_goes_and_the_rest_stays(p, apply):
    apply(ALL)
    p.sources.add("mine", confirm=True)
    p.notify.set("cat", assistant="default", confirm=True)
    apply("[sources.spare]\n", "more.toml")
    assert apply("").warnings == ()
    assert [each.name for each in p.sources.list()] == ["spare", "mine"]
    assert [each.assistant for each in p.notify.list()] == ["default"]
    assert [each.name for each in p.assistants.list()] == ["default"]


def test_the_next_apply_finishes_one_that_was_cut_off_at_any_line(p, apply, root, clock, tmp_path):
    for version, text in enumerate((ALL, "")):
        start = len(lines_of(root)) if version else 1
        apply(text)
        lines = lines_of(root)
        for cut in range(start, len(lines)):
            lay_out(copy := tmp_path / f"cut-{version}-{cut}", b"".join(lines[:cut]))
            after_crash = Pactive(copy, clock=clock)
            after_crash.apply(tmp_path / "pactive.toml", confirm=True)
            assert after_crash.export() == p.export()


def test_the_events_that_go_with_a_source_are_named_and_bound_to_the_plans_id(p, apply, write):
    apply(OPS + CHAT)
    quiet = p.plan(write(OPS))
    p.inbox.put("chat", "Hello")
    with pytest.raises(InvalidValue, match="no longer"):
        p.apply(write(OPS), plan_id=quiet.plan_id, confirm=True)
    assert p.plan(write(OPS)).warnings == ("the source chat goes, and with it 1 waiting run",)
    apply(OPS)
    assert [(run.status, run.reason) for run in p.runs.list()] == [("cancelled", "source-removed")]


def test_the_answers_that_go_with_a_reply_command_are_named(p, apply, write):
    apply(f'{OPS}{CHAT}reply = "false"')
    p.inbox.put("chat", "Hello")
    p.tick()
    assert p.plan(write(f'{OPS}{CHAT}reply = "cat"')).warnings == ()
    assert p.plan(write(OPS + CHAT)).warnings == (
        "the reply command of the source chat goes, and with it 1 unsent answer",
    )


def test_the_notices_that_go_with_a_notify_command_are_named(p, apply, write):
    job = 'tasks.job = { prompt = "Go", when = "now" }\n'
    apply(f'{OPS}{job}notify.command = "false"')
    p.tick()
    assert p.plan(write(OPS + job)).warnings == (
        "the notify command of ops goes, and with it 1 unsent notice",
    )
    assert apply(NOTIFY + OPS + job).warnings == ()
    assert [each.waiting for each in p.notify.list()] == [1]


def test_what_will_not_work_is_warned_of_when_it_is_new(apply):
    text = 'notify.command = "nosuchprog"\n[sources.ci]\nlisten = "tail -f log | cat"'
    warnings = "\n".join(apply(text).warnings)
    assert "the notify command: there is no executable nosuchprog" in warnings
    assert "the source ci: it runs without a shell" in warnings
    assert "the source ci: it is unbound" in warnings
    assert apply(text).warnings == ()


def test_a_pasted_no_break_space_shows_in_the_warning(apply):
    assert r"no executable 'tee\xa0log'" in apply('notify.command = "tee\xa0log"').warnings[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('notify = "apprise"', "notify must be a table"),
        ("[notify]", "notify: it lacks `command`"),
        ('notify.command = ""', "notify.command: "),
        (f'{NOTIFY}notify.envFile = "gone"', "notify.envFile: "),
        (f'{OPS}notify.comand = "cat"', "assistants.ops.notify.comand.*'command'"),
        (CHAT, "sources.chat.assistant: "),
        ('sources.ci.capture = "some"', "sources.ci.capture: .*all, mention"),
        ("sources.ci.maxWaiting = 0", "sources.ci.maxWaiting: "),
        ('sources.ci.senders = [""]', "sources.ci.senders: "),
        ('sources.ci.sender = "ann"', "sources.ci.sender.*'senders'"),
        ('sources.ci.route = "decision"', "sources.ci: .*needs a decider"),
        ('sources.ci.rooms."#a".policy = "x"', 'sources.ci.rooms."#a".policy: '),
        ('sources.ci.reply = { cwd = "." }', "sources.ci.reply: it lacks `command`"),
        ('sources.ci.cwd = "."', "sources.ci: cwd and envFile are for"),
        ('[sources."a/b"]', "cannot hold '/'"),
        ('paused = "yes"', "paused: expected `bool`"),
    ],
)
def test_a_mistake_is_named_by_its_key(apply, root, text, said):
    with pytest.raises(InvalidValue, match=f"(?s){said}"):
        apply(text)
    assert not root.exists()


def test_a_command_may_hold_no_secret_of_an_env_file_that_comes_later(apply, write):
    write(f"CHAT_TOKEN={KEY}\n", "chat.env")
    with pytest.raises(InvalidValue, match=r"notify\.command: ") as refusal:
        apply(f'notify.command = "echo {KEY}"\n[sources.ci]\nreply = "cat"\nenvFile = "chat.env"')
    assert KEY not in str(refusal.value)


def test_a_word_that_has_become_a_secret_is_in_no_export_and_no_plan(p, write):
    p.notify.set(f"echo {KEY}", confirm=True)
    p.sources.add("ci", reply="cat", env_file=write(f"CHAT_TOKEN={KEY}\n", "env"), confirm=True)
    exported, plan = p.export(), p.plan(write(NOTIFY))
    assert exported.warnings[0].startswith("the notify command is left out")
    assert steps(plan) == ["change notify"]
    assert KEY not in repr((exported, plan))
