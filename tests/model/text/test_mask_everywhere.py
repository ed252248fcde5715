"""A secret is in no file of the state root, no notice and no reply, however it came."""

import json
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters

from pactive_core import Answer, Ended, InvalidValue, NotReady, NotSent, Pactive
from support.agents import lift_limits, program, with_recorder
from support.cli import PACTIVE
from support.daemons import start_daemon_fixture  # noqa: F401
from support.ledger import events, wait_for
from support.secrets import GITHUB_KEY, PASSWORD, TOKEN, env_file, leaks, parts_in
from support.turns import bind_shell

SECRETS = PASSWORD, TOKEN, GITHUB_KEY
TEXT = f"{TOKEN} {PASSWORD} {GITHUB_KEY}"
MASKED = "[GITHUB_PAT] [DB_PASS] [key]"


@pytest.fixture
def p(root, tmp_path):
    """The secrets are in the env file of `vault`, whose command never runs."""
    pactive = Pactive(root)
    lift_limits(pactive)
    file = env_file(tmp_path, GITHUB_PAT=TOKEN, DB_PASS=PASSWORD)
    bind_shell(pactive, tmp_path, "true", "vault", env_file=file)
    (tmp_path / "text").write_text(TEXT)
    (tmp_path / "posted").mkdir()
    pactive.notify.set(["sh", "-c", "cat >>posted/notices"], cwd=tmp_path, confirm=True)
    pactive.assistants.enable("default", confirm=True)
    yield Pactive(root)
    assert leaks(root, *SECRETS) == leaks(tmp_path / "posted", *SECRETS) == {}


def run(p, **options):
    return p.tasks.run(p.tasks.schedule("go", "now", confirm=True, **options).id)


def posted(p, tmp_path, name):
    p.tick()
    return (tmp_path / "posted" / name).read_text()


def shell(script):
    return ["sh", "-c", script]


def test_an_answer_and_its_notice(p, tmp_path):
    bind_shell(p, tmp_path, "cat text")
    p.tasks.schedule("go", "now")

    assert MASKED in posted(p, tmp_path, "notices")
    assert [each.answer for each in p.runs.list()] == [MASKED]


@pytest.mark.parametrize(
    "script",
    [
        "printf '%1990s' ''; cat text; seq 20000",
        "cat text >&2; printf '%3980s.' '' >&2; exit 1",
    ],
    ids=["the head of a long answer", "the tail of an error"],
)
def test_output_that_is_cut_in_the_middle_of_a_secret(p, tmp_path, script):
    bind_shell(p, tmp_path, script)

    done = run(p)

    assert "[key]" in (done.answer or done.detail)


@pytest.mark.parametrize("test", ["check", "done"])
@pytest.mark.parametrize("padding", [0, 1980])
def test_what_a_check_or_a_done_test_prints(p, root, tmp_path, test, padding):
    bind_shell(p, tmp_path, "cat")
    script = f"cat text; cat text >&2; printf '%{padding}s.' '' >&2; exit {int(test == 'done')}"

    run(p, cwd=tmp_path, **{test: shell(script)})

    assert "[key]" in events(root, "checked")[0]["stderr"]


@pytest.mark.parametrize("printed", ["$OWN_TOKEN", "$(cut -d= -f2 own.env)"], ids=["old", "new"])
def test_an_env_file_that_is_edited_during_the_turn(p, tmp_path, printed):
    (tmp_path / "own.env").write_text("OWN_TOKEN=before-the-edit\n")
    script = f"sed s/before/after/ own.env >new; mv new own.env; echo {printed}"
    bind_shell(p, tmp_path, script, env_file=tmp_path / "own.env")

    assert run(Pactive(p.state_dir)).answer == "[OWN_TOKEN]"


@pytest.mark.parametrize(
    "reply",
    [
        lambda: [Answer(TEXT, detail=TEXT, denied_tools=(TEXT,), memo=TEXT)],
        lambda: [Ended("failed", TEXT, TEXT + "." * 3980)],
        lambda: [NotSent(TEXT)],
        lambda: ["." * 1980 + TEXT],
        lambda: int(TEXT),
    ],
    ids=["answer", "end", "not sent", "no receipt", "exception"],
)
def test_what_an_adapter_reports(p, root, reply):
    own, _ = with_recorder(root, None, reply=lambda handover: reply())

    run(own)

    assert events(root, "outcome", "released")


def test_why_an_adapter_is_not_ready(p, root, clock):
    own, agent = with_recorder(root, clock)
    agent.ready = lambda binding: NotReady(TEXT)
    own.tasks.schedule("go", "now")

    own.tick()

    assert [each["detail"] for each in events(root, "unreachable")] == [MASKED]


def test_an_acp_agents_answer_in_chunks(p, tmp_path):
    source = """
        import json, sys
        def say(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
        for request in map(json.loads, sys.stdin):
            if request["method"] == "session/prompt":
                for letter in open("text", encoding="utf-8").read():
                    content = {"type": "text", "text": letter}
                    update = {"sessionUpdate": "agent_message_chunk", "content": content}
                    say(method="session/update", params={"sessionId": "s", "update": update})
            result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
            say(id=request["id"], result=result)
    """
    p.assistants.bind("default", acp=program(tmp_path, source), cwd=tmp_path, confirm=True)

    assert run(p).answer == MASKED


def test_the_outbox(p):
    for report in p.outbox.answer, p.outbox.fail:
        p.tasks.schedule("go", "now")
        closed = report((taken := p.outbox.take()).id, TEXT)
        p.outbox.answer(taken.id, TEXT)

        assert MASKED in (closed.answer, closed.detail)


def test_a_session(p, tmp_path):
    with p.sessions.open("s", host="test", cwd=tmp_path) as session:
        for report in session.answer, session.fail:
            session.tools.call("pactive_schedule", {"prompt": TEXT, "when": "now"})
            report((taken := session.take()).id, TEXT)

            closed = p.runs.get(taken.id)
            assert MASKED in taken.prompt
            assert MASKED in (closed.answer, closed.detail)


def test_an_event_its_decider_and_its_reply(p, root, tmp_path):
    verdict = {"decision": "wake", "confidence": 1, "reason": "." * 490 + TEXT}
    (tmp_path / "verdict").write_text(json.dumps(verdict))
    bind_shell(p, tmp_path, "cat >posted/prompt; cat text")
    commands = {
        "decider": shell("cat verdict"),
        "reply": shell("cat >posted/reply; cat text; false"),
    }
    p.sources.add(
        "chat", assistant="default", route="decision", cwd=tmp_path, confirm=True, **commands
    )

    p.inbox.put("chat", TEXT, id=TEXT, sender=TEXT, room=TEXT)

    wait_for(lambda: p.tick() and events(root, "replied"))
    assert posted(p, tmp_path, "reply") == MASKED
    assert MASKED in posted(p, tmp_path, "prompt")
    assert events(root, "replied")[0]["detail"] == f"it exits 1: {MASKED}"


@pytest.mark.parametrize("filler", [0, 1000], ids=["from the ledger", "from the index"])
def test_a_repeat_is_dropped_whether_or_not_its_id_is_still_a_secret(p, tmp_path, filler):
    p.sources.add("chat", assistant="default", confirm=True)
    later = "a-later-secret"

    def put(*ids):
        fresh = Pactive(p.state_dir)
        return fresh.inbox.put_many("chat", [{"text": "hi", "id": each} for each in ids]).fates

    assert put(TOKEN, GITHUB_KEY, later, TOKEN) == (*["accepted"] * 3, "repeated")
    put(*range(filler))
    env_file(tmp_path, GITHUB_PAT=later)
    assert put(TOKEN, GITHUB_KEY, later) == ("repeated",) * 3


def test_a_room_that_only_looks_like_a_secret_gets_its_reply(p, root, tmp_path):
    room = "oc_5ad11d72b830411d72b836c2"
    bind_shell(p, tmp_path, "echo hello")
    reply = {"reply": shell("echo $PACTIVE_ROOM >posted/room"), "cwd": tmp_path}
    file = env_file(tmp_path, "chat.env", FEISHU_GROUP=room)
    p.sources.add("chat", assistant="default", env_file=file, confirm=True, **reply)

    p.inbox.put("chat", "hi", room=room)

    wait_for(lambda: p.tick() and events(root, "replied"))
    assert posted(p, tmp_path, "room") == f"{room}\n"


def test_a_listeners_events_bad_lines_and_last_words(p, root, tmp_path, start_daemon):
    lines = [{"text": TEXT}, {"text": "hi", "mention": "." * 70 + TEXT}]
    (tmp_path / "lines").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    script = "cat lines; until [ -e end ]; do sleep .02; done; cat text >&2; exit 1"
    p.sources.add("in", assistant="default", listen=shell(script), cwd=tmp_path, confirm=True)
    start_daemon(p)

    assert not parts_in(wait_for(lambda: p.sources.get("in").listener.detail), TOKEN)
    (tmp_path / "end").touch()
    wait_for(lambda: p.sources.get("in").listener.detail == f"it exits 1: {MASKED}")
    assert events(root, "triggered")[0]["heard"][0]["text"] == MASKED


def test_what_a_notify_command_prints_as_it_fails(p, root, tmp_path):
    bind_shell(p, tmp_path, "echo hello")
    p.notify.set(shell("cat text; false"), cwd=tmp_path, confirm=True)
    p.tasks.schedule("go", "now")

    p.tick()

    assert events(root, "notifyFailed")[0]["detail"] == f"it exits 1: {MASKED}"


@pytest.mark.parametrize(
    "call",
    [
        lambda p: p.tasks.schedule(TEXT, "1h"),
        lambda p: p.tasks.edit(p.tasks.schedule("x", "1h").id, prompt=TEXT),
        lambda p: p.send("vault", "." * 490 + TEXT, check_every="1h"),
        lambda p: p.memory.note(TEXT, source=TEXT),
        lambda p: p.memory.nothing_to_save(TEXT),
        lambda p: p.memory.consolidate([p.memory.note("x").slug], text=TEXT)[0],
        lambda p: p.summaries.set(TEXT, title=TEXT),
        lambda p: p.focus.set(TEXT),
        lambda p: p.config.set("policy.idlePrompt", TEXT, confirm=True),
        lambda p: p.assistants.add("ops", title=TEXT, role=TEXT, confirm=True),
    ],
    ids=[
        "prompt",
        "edit",
        "message",
        "note",
        "nothing",
        "merge",
        "summary",
        "focus",
        "config",
        "role",
    ],
)
def test_a_persons_text_is_masked_and_they_are_told(p, call):
    assert any("[GITHUB_PAT], [DB_PASS], [key]" in warning for warning in call(p).warnings)


def test_the_command_line_tells_too(p, cli):
    assert "[GITHUB_PAT]" in cli("memory", "note", TEXT).stderr


def test_a_prompt_that_holds_a_secret_of_its_own_check(p, tmp_path):
    file = env_file(tmp_path, "check.env", CI_TOKEN="for-the-check")

    task = p.tasks.schedule("use for-the-check", "1h", check="true", env_file=file, confirm=True)

    assert task.prompt == "use [CI_TOKEN]"


def test_saying_the_same_again_changes_nothing(p, root):
    def say():
        p.as_agent().tasks.schedule(TEXT, "every 1d", name="daily")
        p.memory.note(TEXT)
        p.config.set("policy.idlePrompt", TEXT, confirm=True)
        return events(root)

    assert say() == say()


@pytest.mark.parametrize(
    "call",
    [
        lambda p: p.tasks.schedule("x", "1h", name=TOKEN),
        lambda p: p.assistants.add(TOKEN, confirm=True),
        lambda p: p.assistants.rename("vault", GITHUB_KEY, confirm=True),
        lambda p: p.sources.add(TOKEN, confirm=True),
        lambda p: p.sources.add("chat", owner_rooms=[TOKEN], confirm=True),
        lambda p: p.memory.note("x", slug=TOKEN),
        lambda p: p.memory.note("x", tags=[TOKEN]),
        lambda p: p.sessions.open(TOKEN, host="test"),
        lambda p: p.notify.set(["curl", TOKEN], confirm=True),
        lambda p: p.tasks.schedule("x", "1h", check=["curl", TOKEN], confirm=True),
        lambda p: p.sources.add("chat", reply=["curl", TOKEN], confirm=True),
        lambda p: p.assistants.bind("default", command="cat", options={"a": [TOKEN]}, confirm=True),
    ],
    ids=[
        "task",
        "assistant",
        "rename",
        "source",
        "room",
        "slug",
        "tag",
        "session",
        "notify",
        "check",
        "reply",
        "option",
    ],
)
def test_a_name_or_a_command_that_holds_a_secret_is_refused(p, call):
    with pytest.raises(InvalidValue, match="holds a secret") as refusal:
        call(p)

    assert TOKEN not in str(refusal.value)


def test_names_and_fixed_words_go_on_working_once_they_are_a_secret(p, tmp_path):
    bind_shell(p, tmp_path, "echo hello", "operations")
    p.tasks.schedule("go", "every 1d", name="nightly-job", assistant="operations")
    words = {"A_TOKEN": "operations", "B_TOKEN": "nightly-job", "C_TOKEN": "cancelled"}
    env_file(tmp_path, **words)

    assert p.tasks.run(p.tasks.edit("nightly-job", prompt="again").id).status == "ok"
    p.runs.cancel(p.send("default", "hi").id)
    assert p.assistants.add("a", scope="/srv/operations", confirm=True).scope == "/srv/operations"
    assert p.ledger.verify().ok


def test_a_file_with_secrets_is_applied_once_and_says_what_it_masks(p, root, tmp_path):
    (tmp_path / "late.env").write_text("LATE_TOKEN=known-only-later\n")
    text = json.dumps(f"{TEXT} known-only-later")
    (file := tmp_path / "pactive.toml").write_text(f"""
        policy.idlePrompt = {text}
        [assistants.a]
        role = {text}
        tasks.t = {{ prompt = {text}, when = "every 1d" }}
        [assistants.b]
        target = {{ command = "cat", envFile = "late.env" }}
    """)

    assert any("[LATE_TOKEN]" in each for each in p.apply(file, confirm=True).warnings)

    before = events(root)
    assert Pactive(root).apply(file, confirm=True).changes == ()
    assert events(root) == before
    assert p.tasks.get("t").prompt == f"{MASKED} [LATE_TOKEN]"


def test_in_its_turn_an_agent_stores_no_key_that_only_it_knows(p, root, tmp_path):
    script = f"""
        export OWN_API_KEY=$(cat own) PATH={sys.prefix}/bin:$PATH
        pactive memory note "$OWN_API_KEY"; pactive summary set "$OWN_API_KEY"
        pactive schedule "$OWN_API_KEY" --when 1h; pactive send vault "$OWN_API_KEY"
        echo "key: $OWN_API_KEY" >report.txt; pactive artifact add report.txt 2>&1
    """
    (tmp_path / "own").write_text("its-own-secret")
    bind_shell(p, tmp_path, script + "true")

    answer = run(p).answer

    assert "report.txt holds a secret (OWN_API_KEY)" in answer
    assert (root / "ledger.jsonl").read_text().count('"[OWN_API_KEY]"') == 4
    assert leaks(root, "its-own-secret") == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_with_a_secret_is_no_artifact(p, tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report").write_text(f"key: {PASSWORD}", encoding=encoding)
    p.tasks.schedule("go", "now")

    with pytest.raises(InvalidValue, match=r"holds a secret \(DB_PASS\)"):
        p.artifacts.add("report", run=p.outbox.take().id)


def test_an_mcp_client(p, cli):
    env = cli.env | {"OWN_API_KEY": "its-own-secret"}

    async def schedule():
        async with Client(StdioServerParameters(command=PACTIVE, args=["mcp"], env=env)) as client:
            arguments = {"prompt": f"{TEXT} its-own-secret", "when": "1h"}
            await client.call_tool("pactive_schedule", arguments)

    anyio.run(schedule)

    assert [task.prompt for task in p.tasks.list()] == [f"{MASKED} [OWN_API_KEY]"]


def test_a_host_tells_the_bridge_its_variables(p, cli):
    arguments = {"prompt": f"{TEXT} its-own-secret", "when": "1h"}
    messages = [
        {"type": "environment", "variables": {"OWN_API_KEY": "its-own-secret"}},
        {"type": "tool", "name": "pactive_schedule", "arguments": arguments},
    ]

    cli("bridge", input="".join(f"{json.dumps(each)}\n" for each in messages))

    assert [task.prompt for task in p.tasks.list()] == [f"{MASKED} [OWN_API_KEY]"]
