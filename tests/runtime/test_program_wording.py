"""A program is told of calls and keywords, where a terminal is told of commands and flags."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import pactive_adapters
import pactive_core
from pactive_core import InvalidValue, PactiveError, audience
from pactive_core.model.explain import for_programs
from pactive_core.model.explain.for_programs import for_a_program

SHELL = re.compile(r"(?:^|: |`)pactive [a-z]|(?<![\w-])--[a-z]", re.M)


@pytest.fixture(autouse=True)
def _as_a_program(monkeypatch):
    monkeypatch.setattr(audience, "is_command_line", False)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Next: pactive why t-1", "Next: why('t-1')"),
        ("`pactive tasks` lists them.", "`tasks.list()` lists them."),
        ("pactive resume --all", "resume()"),
        ("pactive assistant add NAME --confirm", "assistants.add('NAME', confirm=True)"),
        ("pactive send TEXT TEXT", "send('TEXT', ...)"),
        ("pactive resume --assistant 'a b'", "assistants.resume('a b')"),
        ("pactive approve 48213 --deny", "approvals.deny('48213')"),
        ("pactive edit t-1 --prompt TEXT", "tasks.edit('t-1', prompt=...)"),
        ("""pactive source show 'it'"'"'s'. Then wait""", """sources.get("it's"). Then wait"""),
        ("PACTIVE_STATE_DIR='/a b' pactive service install --cron", "service.install(kind='cron')"),
        ("cd /w && pactive --assistant ann pi", "open a session of pi in /w"),
        ("Run: pactive fleet up", "Run: the command `fleet up`"),
        ("--cwd and --env-file go with --for.", "`cwd` and `env_file` go with `for_`."),
        ("bind with `--access write`", "bind with `access='write'`"),
        (
            "the argument --model conflicts with --model",
            "the argument --model conflicts with `model`",
        ),
    ],
)
def test_a_command_becomes_a_call_and_a_flag_a_keyword(message, expected):
    assert for_a_program(message) == expected


@pytest.mark.parametrize(
    "message",
    [
        "there is no task's name like 'x: pactive tick --all'",
        'the prompt "use --when"',
        "pactive was upgraded",
        "pactive runs DSH under --profile pactive",
        "`claude --model` exits 2: unknown option --frobnicate",
        "/srv/--name/x",
    ],
)
def test_other_peoples_words_stay_as_they_are(message):
    assert for_a_program(message) == message


def test_an_argument_that_a_message_repeats_stays_as_it_is(p, tmp_path):
    path = tmp_path / "no --name dir: pactive tick"
    with pytest.raises(PactiveError) as refusal:
        p.tasks.schedule("x", "1h", check="true", cwd=path, confirm=True)
    assert str(path) in refusal.value.cause

    task = p.tasks.schedule("x", "1h", check=[str(path)], confirm=True)
    assert any(str(path) in warning for warning in task.warnings)


def test_errors_warnings_why_and_findings_name_calls(p):
    task = p.tasks.schedule("x", "now")
    p.tasks.pause(task)
    with pytest.raises(InvalidValue) as raised:
        p.tasks.schedule("x", "1h", until="2h")
    with pytest.raises(PactiveError) as missing:
        next(iter(p.runs.watch("r-0000000000")))
    health = p.status()

    assert str(raised.value) == "`until` and `times` end a recurring task; '1h' is a one-off"
    assert missing.value.next_step == "`runs.list()` lists the latest."
    assert task.warnings[0].endswith(
        "Next: assistants.bind('default', host='claude', confirm=True)"
    )
    assert p.why(task).next_action == f"tasks.resume('{task.id}')"
    assert health.next_action
    texts = [health.next_action, *(f"{f.detail}: {f.next_action}" for f in health.findings)]
    assert [*filter(SHELL.search, texts)] == []


def test_a_prompt_and_what_a_turn_reported_are_never_reworded(p):
    words = "Run: pactive tick --assistant ann"
    assert p.tasks.schedule(words, "now").prompt == (got := p.outbox.take()).text == words
    assert p.outbox.fail(got, words).detail == p.why(got.id).last_run.detail == words


def test_slash_commands_keep_their_commands_and_tools_only_in_a_terminal(p, monkeypatch):
    def replies():
        call = p.tools.call("pactive_schedule", {"prompt": "x", "when": "1h", "name": "a"})
        edit = p.tools.call("pactive_edit", {"task": "a", "times": "3"})
        return call.text, edit.text, p.slash_commands.run("why a").text

    replies()
    in_a_program = replies()
    monkeypatch.setattr(audience, "is_command_line", True)

    in_a_terminal = replies()
    assert in_a_program[2] == in_a_terminal[2]
    assert ["assistant bind" in each[0] for each in (in_a_program, in_a_terminal)] == [False, True]


def test_the_command_keeps_its_commands(cli):
    assert "`pactive tasks` lists" in cli("pause", "nothing", code=1).stderr


def texts_in(tree):
    """Yield each string as it might come out, with `x` for whatever is put into it."""
    skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}

    def text_of(node):
        if isinstance(node, ast.JoinedStr):
            skipped.update(map(id, ast.walk(node)))
            return "".join(text_of(getattr(n, "value", n)) or n.value for n in node.values)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "command_line":
            skipped.update(map(id, node.args))
            is_known = isinstance(node.args[0], ast.Constant)
            return " ".join(["pactive", *map(word_of, node.args)]) if is_known else "x"
        value = node.value if isinstance(node, ast.Constant) else node
        return value if isinstance(value, str) else "x"

    def word_of(node):
        return "" if isinstance(node, ast.Starred) else text_of(node).replace(" ", "")

    for node in ast.walk(tree):
        if id(node) not in skipped and " " in (text := text_of(node) or ""):
            yield re.sub(" +", " ", text)


@pytest.fixture(scope="module")
def messages():
    """All strings of the source that have a command or a flag, and can reach a program."""
    not_for_programs = r"conformance|/(slash|tools|hooks|bridge)/|/(for_programs|secrets|restate)\."
    files = (
        f for top in (pactive_core, pactive_adapters) for f in Path(top.__path__[0]).rglob("*.py")
    )
    sources = (f.read_text() for f in files if not re.search(not_for_programs, f.as_posix()))
    found = {text for source in sources for text in texts_in(ast.parse(source))}
    return sorted(filter(SHELL.search, found))


@pytest.mark.slow
def test_no_message_in_the_source_keeps_a_command_or_a_flag(messages):
    of_other_programs = (
        r"^--format=|--version`|-- --|--enable FEATURE|--profile|--patch x|--settings"
        r"|--x|pactive x$"  # A flag or a command that is put in.
        r"|^pactive (itself|needs version|was upgraded|failed with|runs DSH|--assistant x x$)"
    )
    ours = [each for each in messages if not re.search(of_other_programs, each)]
    assert len(ours) > 150
    assert [each for each in ours if SHELL.search(for_a_program(each))] == []


@pytest.mark.slow
def test_each_call_that_a_message_names_exists_and_takes_its_keywords(p, messages):
    calls = {
        call
        for message in messages
        for call in re.findall(r"[\w.]+(?:\(\)\.run)?\([^()]*\)", for_a_program(message))
        if call not in message and "x=" not in call
    }
    assert len(calls) > 40
    for call in calls:
        node = ast.parse(call, mode="eval").body
        method = eval(f"p.{ast.unparse(node.func)}", {"p": p})
        inspect.signature(method).bind_partial(*node.args, **{k.arg: k for k in node.keywords})


@pytest.mark.slow
def test_each_command_that_a_message_names_exists(cli, messages):
    groups = "|".join(for_programs.GROUPS)
    named = {pair for m in messages for pair in re.findall(rf"pactive ({groups}) ([a-z]{{2,}})", m)}
    assert len(named) > 15
    for group, command in named:
        assert f" {group} {command} " in cli(group, command, "--help").stdout.replace("\n", " ")


@pytest.mark.slow
def test_each_command_has_a_call_or_is_known_to_have_none(p):
    from pactive_cli.commands import MODULES

    for name in for_programs.GROUPS.values():
        assert hasattr(p, name)
    for name in for_programs.CALLS.values():
        assert callable(eval(f"p.{name}", {"p": p}))
    known = {*for_programs.GROUPS, *for_programs.CALLS, *for_programs.NO_CALL}
    assert MODULES.keys() == known
