"""What a room is sent: answers in parts, files, and word of its turn."""

import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pactive_core import Answer, Ended, InvalidValue, Pactive
from pactive_core.adapter import Refused
from pactive_core.features.inbox.rules.splitting import split
from support.channels.in_memory import InMemory
from support.ledger import events, wait_for
from support.secrets import TOKEN, leaks

THREE_PARTS = [letter * 900 for letter in "abc"]


def ended(root):
    """The status of the first answer's whole reply, once it has one."""

    def last():
        own = (each for each in events(root, "replied") if "postId" not in each)
        return [each["status"] for each in own if not (each.get("more") or each.get("retry"))]

    return wait_for(last)[0]


@pytest.fixture
def long_answer(agent):
    agent.reply = lambda handover: [Answer("\n\n".join(THREE_PARTS))]


@given(
    st.lists(st.sampled_from(["word", " ", "\n", "\n\n", "部署。", "😀", "x" * 90]), max_size=200),
    st.integers(20, 300),
)
def test_a_split_keeps_all_the_text_and_each_part_fits(pieces, most):
    parts = split("".join(pieces), lambda text: len(text.encode()) <= most)
    assert all(part.strip() and len(part.encode()) <= most for part in parts)
    assert "".join("".join(parts).split()) == "".join("".join(pieces).split())


def test_a_code_block_that_is_cut_is_closed_and_opened_again():
    lines = [f"    call({number})" for number in range(12)]
    parts = split("\n".join(["Look:", "```python", *lines, "```", "Done."]), lambda t: len(t) < 80)
    assert all(part.count("```") in (0, 2) and len(part) < 80 for part in parts)
    assert parts[1].startswith("```python\n    call(")
    assert [line for part in parts for line in part.splitlines() if "call" in line] == lines


@pytest.mark.usefixtures("long_answer")
def test_a_part_that_was_refused_as_too_fast_is_posted_after_the_wait(p, service, root):
    service.faults = [None, Refused("429", retry_after=0.7)]
    began = time.monotonic()
    service.say("report")
    assert ended(root) == "sent"
    assert (service.texts(), time.monotonic() - began > 0.7) == (THREE_PARTS, True)
    assert "reply-failing" not in p.status().reasons


@pytest.mark.usefixtures("long_answer")
@pytest.mark.parametrize(
    ("fault", "status", "posted", "said"),
    [
        ([TimeoutError()], "unknown", THREE_PARTS, "may not have arrived"),
        (Refused("400"), "unknown", THREE_PARTS[::2], "could not be posted"),
    ],
)
def test_a_part_that_is_lost_or_unsure_is_not_repeated_and_the_rest_go(
    p, service, root, fault, status, posted, said
):
    service.faults = [None, fault]
    service.say("report")
    service.heard(said)
    assert (ended(root), service.texts()[:-1]) == (status, posted)


@pytest.mark.usefixtures("long_answer")
@pytest.mark.parametrize(("key_seconds", "status"), [(3600, "sent"), (60, "unknown")])
def test_an_unsure_part_is_repeated_only_while_its_key_holds(
    p, service, root, monkeypatch, key_seconds, status
):
    monkeypatch.setattr(InMemory, "key_seconds", key_seconds)
    service.faults = [None, [TimeoutError()]]
    service.say("report")
    assert (ended(root), service.texts()[:3]) == (status, THREE_PARTS)


@pytest.mark.slow
@pytest.mark.parametrize(("login", "status"), [("old", "sent"), ("new", "unknown")])
def test_an_unsure_post_is_repeated_only_under_the_same_login(
    p, service, root, monkeypatch, env_file, login, status
):
    def connect_as(device):
        env_file.write_text(f"BOT_TOKEN={TOKEN}\nDEVICE={device}\n")
        before = service.connections
        p.sources.resume("phone", confirm=True)
        wait_for(lambda: service.connections > before)

    def pause_at_first_post(self, room, text, key):
        if not service.posts:
            p.sources.pause("phone", confirm=True)
        return send(self, room, text, f"{self.env['DEVICE']} {key}")

    send = InMemory.send
    p.sources.pause("phone", confirm=True)
    wait_for(lambda: not service.listening)
    monkeypatch.setattr(InMemory, "key_seconds", 3600)
    monkeypatch.setattr(InMemory, "variables", ("BOT_TOKEN", "DEVICE"))
    monkeypatch.setattr(InMemory, "send", pause_at_first_post)
    connect_as("old")
    service.faults = [[TimeoutError()]]
    service.say("report")
    wait_for(lambda: service.posts and not service.listening)
    connect_as(login)
    assert (ended(root), service.texts().count("re: report")) == (status, 1)


@pytest.mark.usefixtures("long_answer")
def test_a_rooms_rate_is_kept_and_holds_up_no_other_room(p, service, monkeypatch):
    monkeypatch.setattr(InMemory, "rates", lambda self, room: ((2, 3600),))
    service.say("report", room="group")
    wait_for(lambda: len(service.texts("group")) == 2)
    service.say("/help")
    service.heard("/status")
    assert len(service.texts("group")) == 2


def test_a_huge_answer_goes_as_a_file_and_artifacts_follow(p, service, agent, root, monkeypatch):
    def answer(handover):
        monkeypatch.chdir(root.parent)
        (root.parent / "chart.png").write_bytes(b"\x89PNG")
        p.as_agent(run_id=handover.id).artifacts.add("chart.png")
        return [Answer("word " * 30_000)]

    agent.reply = answer
    service.say("report")
    assert ended(root) == "sent"
    start, whole, chart = service.texts()
    assert (start[:9], whole.content) == ("word word", b"word " * 30_000)
    assert (chart.name, chart.mime, chart.content) == ("chart.png", "image/png", b"\x89PNG")


def test_a_fault_in_the_adapter_is_shown_and_stops_no_reply_for_good(p, service, monkeypatch):
    monkeypatch.setattr(InMemory, "fits", lambda self, text: 1 / 0)
    with monkeypatch.context() as for_a_while:
        for_a_while.setattr(InMemory, "rates", lambda self, room: 1 / 0)
        service.say("hello")
        wait_for(lambda: "ZeroDivisionError" in (p.sources.get("phone").listener.detail or ""))
    assert wait_for(service.texts)[0].content == b"re: hello"


def test_the_room_sees_its_turn(p, service, stalled):
    service.say("hello", id="m-1")
    assert wait_for(lambda: service.typing) == [("owner", "m-1")]


def test_with_no_sign_for_typing_it_gets_one_message(p, service, stalled, monkeypatch):
    monkeypatch.setattr(InMemory, "typing_seconds", None)
    monkeypatch.setattr("pactive_core.features.inbox.jobs.typing_signs._QUICK_SECONDS", 0)
    service.say("hello")
    service.heard("Working on it")
    stalled.set()
    service.heard("re: hello")
    assert len(service.texts()) == 2


def test_only_an_owner_alone_hears_why_a_turn_failed(p, service, agent):
    agent.reply = lambda handover: [Ended("failed", "exit-1", "no such file ``` /srv/keys")]
    p.sources.edit("phone", senders=["visitor"], confirm=True)
    for where in {"sender": "visitor"}, {}, {"room": "group"}:
        service.say("hello", **where)
        wait_for(lambda: service.texts(where.get("room") or where.get("sender", "owner")))  # noqa: B023
    assert "````\nno such file ``` /srv/keys\n````" in service.heard("failed")
    assert "/srv/keys" not in service.heard("exit-1", "group")
    assert service.texts("visitor") == ["[pactive] Sorry, that could not be answered."]


def test_a_message_that_cannot_be_read_is_counted_and_its_owner_told_once(p, service, root):
    for _ in range(2):
        assert service.say("", unreadable="it is encrypted", id="same") == "invalid"
    assert service.say("", "visitor", unreadable="it is encrypted") == "invalid"
    service.heard("cannot be read, since it is encrypted")
    assert (p.sources.get("phone").counts["invalid"], len(events(root, "replyOwed"))) == (3, 2)


def test_a_refused_token_is_named_and_not_stored_and_a_new_one_is_used(
    set_up, start_daemon, service, env_file, root
):
    p, wrong = set_up(), TOKEN[::-1]
    assert "can log in: the bot" in " ".join(each.detail for each in p.doctor().findings)
    env_file.write_text(f"BOT_TOKEN={wrong}\n")
    assert "channel-login" in p.doctor().reasons
    start_daemon(p)
    wait_for(lambda: "listener-down" in p.status().reasons)
    assert p.sources.get("phone").listener.detail == "401 for [BOT_TOKEN]"
    assert leaks(root, wrong) == {}
    env_file.write_text(f"BOT_TOKEN={TOKEN}\n")
    wait_for(lambda: service.connections)


def test_a_restored_root_connects_only_once_resumed_and_reads_no_old_message(
    p, service, root, agent, start_daemon
):
    service.say("hello")
    service.heard("re: hello")
    p.running.stop()
    copy = Pactive(shutil.copytree(root, root.with_name("copy")), adapters={"recorder": agent})
    start_daemon(copy)
    wait_for(lambda: events(root.with_name("copy"), "restored"))
    assert service.connections == 1
    copy.resume()
    wait_for(lambda: service.connections == 2)
    assert service.cursors == [None, None]
    service.heard("send again what has had no answer")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"channel": "memroy"}, "Did you mean 'memory'"),
        ({"env_file": None}, "needs an --env-file"),
        ({"env_file": "/dev/null"}, "does not set BOT_TOKEN"),
        ({"options": {"ulr": "x"}}, "has no option 'ulr'"),
        ({"reply": "cat"}, "takes no --reply"),
        ({}, "phone has the same channel"),
        ({"channel": None}, "--option goes with --channel"),
    ],
)
def test_settings_with_which_a_channel_could_not_work_are_refused(
    set_up, service, env_file, options, cause
):
    given = {"channel": "memory", "env_file": env_file, "options": {"url": service.url}}
    with pytest.raises(InvalidValue, match=cause):
        set_up().sources.add("second", assistant="ops", confirm=True, **given | options)


@pytest.mark.usefixtures("long_answer")
def test_a_long_report_of_which_nothing_was_posted_goes_to_the_command(p, service, tmp_path):
    told = tmp_path / "told"
    p.notify.set(["sh", "-c", f"cat >>{told}"], confirm=True)
    service.faults = [Refused("chat not found")] * 10
    p.tasks.schedule("Report", "now", assistant="ops", to="phone/typo", confirm=True)
    wait_for(lambda: told.exists() and THREE_PARTS[-1] in told.read_text())


def test_a_repair_of_an_earlier_line_keeps_the_channels_place(p, service, root):
    service.say("hello", id="last")
    assert ended(root) == "sent"
    p.running.stop()
    file = root / "ledger.jsonl"
    file.write_bytes(file.read_bytes().replace(b"debounceSeconds", b"debounceSecondz", 1))
    Pactive(root).ledger.repair(confirm=True)
    assert events(root, "cursorSaved")[-1]["cursor"] == "last"


def test_an_owner_is_told_of_a_message_that_a_full_source_drops(p, service):
    p.sources.edit("phone", max_waiting=1, confirm=True)
    p.assistants.pause("ops")
    assert [service.say(text) for text in "abc"] == ["accepted", "accepted", "full"]
    service.heard("was not kept")


@pytest.mark.usefixtures("long_answer")
def test_a_report_that_is_erased_between_two_parts_may_have_arrived(p, service, agent, root):
    service.faults = [None, Refused("429", retry_after=600)]
    p.tasks.schedule("Report", "now", assistant="ops", to="phone", confirm=True)
    wait_for(lambda: [each for each in events(root, "replied") if each.get("retry")])
    p.ledger.erase(run=agent.received[0].id, confirm=True)
    [given_up] = events(root, "notifyFailed")
    assert (events(root, "replied")[-1]["status"], given_up.get("maybeSent")) == ("unknown", True)
