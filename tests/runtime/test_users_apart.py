"""A program that serves many users keeps them apart, and from its own files and shell."""

import re

import pytest

from pactive_core import DuplicateName, InvalidValue, NotFound, Pactive, UnknownAssistant, audience


@pytest.fixture(autouse=True)
def _as_a_program(p, monkeypatch, tmp_path):
    monkeypatch.setattr(audience, "is_command_line", False)
    monkeypatch.chdir(tmp_path)
    for user in "alice", "bob":
        p.assistants.add(user, config={"policy.reach": "own"}, confirm=True)
        (tmp_path / user).mkdir()
        (tmp_path / user / "cv.txt").write_text(f"Of {user}")


@pytest.fixture
def bobs(p):
    p.tasks.schedule("Stretch", "now", assistant="bob", name="stretch")
    return p.outbox.take("bob")


def register(caller, path):
    return caller.tools.call("register_artifact", {"path": path}).text


def test_a_model_gets_files_only_from_the_folder_that_is_named(p, bobs, tmp_path):
    assert "has no folder" in register(p.as_agent(run_id=bobs), "alice/cv.txt")
    model = p.as_agent(run_id=bobs, folder="bob")
    for path, cause in ("../alice/cv.txt", "outside"), ("gone", "No such file"):
        assert cause in (reply := register(model, path))
        assert str(tmp_path) not in reply
    assert register(model, "cv.txt").startswith("Kept cv.txt")
    assert [each.size for each in p.artifacts.list()] == [len("Of bob")]


@pytest.mark.parametrize(("cwd", "start"), [(None, "not_allowed"), (".", "Kept")])
def test_a_session_has_only_the_folder_that_is_named(p, cwd, start):
    with p.sessions.open("chat", assistant="bob", cwd=cwd) as session:
        p.tasks.schedule("Stretch", "now", assistant="bob")
        assert session.take()
        assert register(session, "bob/cv.txt").startswith(start)


def test_a_call_that_names_a_user_finds_nothing_of_another(p, bobs):
    p.artifacts.add("bob/cv.txt", run=bobs)
    runs = p.runs
    calls = [runs.get, runs.report, runs.watch, p.why, runs.cancel, runs.wait, runs.retry]
    for call in (*calls, runs.open, lambda run, **who: runs.reply(run, "More", **who)):
        for ref in bobs.id, bobs.id[:6], "last", "stretch", bobs.task_id, "bob":
            with pytest.raises(NotFound):
                call(ref, assistant="alice")
    with pytest.raises(NotFound):
        runs.watch(assistant="alice")
    for run in None, bobs:
        with pytest.raises(NotFound):
            p.artifacts.path("cv.txt", run=run, assistant="alice")
        assert p.artifacts.path("cv.txt", run=run, assistant="bob")
    assert [p.tasks.name_of(bobs.task_id, assistant=u) for u in ("alice", "bob")] == [
        None,
        "stretch",
    ]

    kinds = [p.why(ref, assistant="bob").kind for ref in ("last", "stretch", "bob")]
    assert kinds == ["run", "task", "assistant"]
    assert next(runs.watch(assistant="bob")).id == bobs.id
    assert all(call(bobs.id, assistant="bob") for call in calls)


@pytest.mark.parametrize("name", ["", " ", " alice"])
def test_a_blank_or_padded_name_is_no_one(p, name):
    for call in (
        lambda: p.as_agent(assistant=name),
        lambda: p.as_agent(run_id=name),
        lambda: p.tasks.list(assistant=name),
        lambda: p.deliveries(name),
        lambda: p.send("bob", "Hello", from_=name),
        lambda: p.assistants.add(name, exist_ok=True, confirm=True),
    ):
        with pytest.raises(InvalidValue, match=r"is empty|has a space"):
            call()


def test_a_model_cannot_act_in_the_run_of_another_user(p, bobs):
    reply = p.as_agent(assistant="alice", run_id=bobs).tools.call("pactive_list")
    assert reply.text.startswith("not_found: 'alice' has no run")
    assert not p.as_agent(assistant="bob", run_id=bobs).tools.call("pactive_list").is_error


def test_an_error_suggests_no_other_user(p):
    with pytest.raises(UnknownAssistant) as refusal:
        p.tasks.list(assistant="alic")
    assert "alice" not in str(refusal.value)


def test_replies_of_tools_have_no_commands_and_no_paths(p, bobs, tmp_path):
    def said(model, tool, **arguments):
        text = model.tools.call(f"pactive_{tool}", arguments).text
        assert not re.search(rf"pactive [a-z]|--[a-z]|Next|{re.escape(str(tmp_path))}", text), text
        return text

    alice, woken = p.as_agent(assistant="alice"), p.as_agent(run_id=bobs)
    with p.sessions.open("chat", assistant="alice") as session:
        said(session, "schedule", prompt="x", when="now", name="mine")
        said(session, "peers")
    assert "no-session" in said(alice, "why", id="mine")
    assert "nowhere to go" in said(alice, "schedule", prompt="x", when="1h")
    assert "only proposed" in said(woken, "schedule", prompt="x", when="every day at 9:00")
    assert "Ready: False" in said(alice, "status")
    assert "may not" in said(alice, "config", key="policy.hourlyLimit", value="9")
    assert "ghost" in said(p.as_agent(assistant="ghost"), "schedule", prompt="x", when="1h")
    (tmp_path / "state/ledger.jsonl").unlink()
    assert "out of order" in said(alice, "list")


def test_a_worker_counts_from_its_with_block(p):
    with p.deliveries("bob"):
        assert not p.tasks.schedule("x", "1h", assistant="bob").warnings
    assert "nowhere to go" in p.tasks.schedule("x", "1h", assistant="bob").warnings[0]


def test_a_recent_take_counts_as_a_worker_for_what_it_takes(p, clock):
    def is_served(user):
        return not p.tasks.schedule("x", "1h", assistant=user).warnings

    p.outbox.take("bob")
    assert (is_served("bob"), is_served("alice")) == (True, False)
    p.outbox.take()
    assert is_served("alice")
    assert p.status().user_ready
    clock.advance("11m")
    assert not is_served("bob")


def test_a_run_reported_as_unknown_is_not_sent_again_and_frees_its_user(p, bobs, clock):
    run = p.outbox.unknown(bobs, "Timed out", usage={"input_tokens": 3})
    assert (run.status, run.detail, run.usage.total_tokens) == ("unknown", "Timed out", 3)
    p.tasks.schedule("Drink", "now", assistant="bob")
    clock.advance("10m")
    assert p.outbox.take().text == "Drink"


def test_a_cursor_from_another_ledger_is_refused(p, clock, tmp_path):
    clock.advance("1s")
    other = Pactive(tmp_path / "other", clock=clock)
    other.tasks.schedule("x", "1h")
    events = other.ledger.events()
    assert [*events]
    with pytest.raises(InvalidValue, match="another ledger"):
        next(p.ledger.events(after=events.cursor))


def test_a_model_is_left_no_half_of_a_sentence_that_led_to_a_command(p):
    reply = p.as_agent(assistant="bob").tools.call("pactive_config", {"assistant": "alice"})
    assert reply.text.splitlines()[0] == "unknown_assistant: there is no assistant 'alice'"


def test_a_sessions_answer_is_recorded_after_its_user_was_removed(p):
    with p.sessions.open("chat", assistant="bob") as session:
        p.tasks.schedule("Stretch", "now", assistant="bob")
        delivery = session.take()
        p.assistants.remove("bob", confirm=True)
        session.answer(delivery, "Done", usage={"totalTokens": 7})
        with pytest.raises(UnknownAssistant) as refusal:
            session.take()
    assert p.usage().total_tokens == 7
    assert "assistants.add" not in str(refusal.value)  # No name can be an id.


def test_a_session_counts_the_rest_of_its_turn_after_its_user_was_removed(p):
    with p.sessions.open("chat", assistant="bob") as session:
        p.tasks.schedule("Stretch", "now", assistant="bob")
        session.arrived(delivery := session.take())
        p.assistants.remove("bob", confirm=True)
        assert session.take() is None
        session.replied("Done", {"totalTokens": 7})
        session.settled()
        with pytest.raises(UnknownAssistant):
            session.take()
    assert (p.runs.get(delivery).status, p.usage().total_tokens) == ("ok", 7)


def test_the_id_of_an_open_session_is_refused_to_another_user(p):
    with p.sessions.open("chat", assistant="alice"), p.sessions.open("chat", assistant="alice"):
        for other in "bob", None:
            with pytest.raises(DuplicateName, match="'chat' is in use") as refusal:
                p.sessions.open("chat", assistant=other)
            assert "alice" not in str(refusal.value)
        assert [each.assistant for each in p.sessions.list()] == ["alice"]
    p.sessions.open("chat", assistant="bob").close()


def test_the_id_is_refused_while_a_turn_outlasts_its_session(p):
    with p.sessions.open("chat", assistant="alice") as hers:
        p.tasks.schedule("Stretch", "now", assistant="alice")
        assert hers.take()
        p.assistants.remove("alice", confirm=True)
        with pytest.raises(DuplicateName):
            p.sessions.open("chat", assistant="bob")


def test_a_persons_host_resumes_a_conversation_under_another_assistant(p, monkeypatch):
    monkeypatch.setattr(audience, "is_command_line", True)
    with p.sessions.open("chat", assistant="alice"), p.sessions.open("chat", assistant="bob"):
        assert [each.assistant for each in p.sessions.list()] == ["bob"]


@pytest.mark.parametrize("user", ["alice", None])
def test_a_closed_session_never_acts_for_the_next_user_of_its_id(p, user):
    p.memory.note("Of bob", assistant="bob")
    (hers := p.sessions.open("chat", assistant=user)).close()
    with p.sessions.open("chat", assistant="bob"):
        assert hers.tools.call("pactive_memory", {"action": "ls"}).text.startswith("not_found")


def test_a_users_commands_do_not_run_in_the_session_of_another(p):
    p.tasks.schedule("Of bob", "1h", assistant="bob")
    with p.sessions.open("chat", assistant="bob"):
        hers, his = (
            p.as_agent(assistant=user).slash_commands.run("list all", "chat")
            for user in ("alice", "bob")
        )
    assert "Of bob" in his.text
    assert "Of bob" not in hers.text
    assert hers.is_error


def test_a_name_cannot_stand_for_the_id_of_another_users_task(p):
    his = p.tasks.schedule("Work", "now", assistant="bob", name="his", metadata={"user": "bob"})
    run = p.outbox.take("bob")
    p.tasks.cancel(his)
    hers = p.tasks.schedule("Mine", "1h", assistant="alice", name=his.id, metadata={"user": "a"})
    assert p.as_agent(run_id=run).tasks.schedule("More", "1h").metadata == {"user": "bob"}
    assert p.tasks.name_of(his.id) == "his"
    p.tasks.cancel(hers)
    assert p.tasks.report(his.id).id == his.id


def test_what_a_user_types_in_a_session_reaches_no_other_user(p, bobs):
    task = p.tasks.schedule("Of bob", "1h", assistant="bob", name="his")
    p.outbox.fail(bobs, "Broken")
    refs = "his", task.id, task.id[:6], "stretch", bobs.id, bobs.id[:6]
    verbs = "snooze", "pause", "resume", "approve", "retry", "cancel"
    typed = [f"{verb} {ref}" for verb in verbs for ref in refs]
    with p.sessions.open("chat", assistant="alice"):
        before = [*p.ledger.events()]
        for text in (*typed, "pause all", "resume ALL", "idle on", "idle off"):
            assert p.slash_commands.run(text, "chat").is_error, text
        assert "bob" not in p.slash_commands.run("status", "chat").text
        assert [*p.ledger.events()] == before
        for text in "remind 1h tea", "snooze tea 2h", "pause tea", "resume", "cancel tea":
            assert not p.slash_commands.run(text, "chat").is_error, text
    assert p.slash_commands.run("cancel his", "chat").is_error
