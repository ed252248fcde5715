"""A set-up that commands made works the same where its export is applied."""

import pytest

from pactive_core import EventsRefused, Pactive

TOKEN = "Zq81xPl0vB7nTr5Kd3"


@pytest.fixture
def first(p, write, tmp_path):
    def appending_to(name):
        return ["sh", "-c", f'{{ cat; echo " ${{CHAT_TOKEN:+signed}}"; }} >>{name}']

    env = write(f"CHAT_TOKEN={TOKEN}\n", "chat.env")
    (tmp_path / "elsewhere").mkdir()
    here = {"cwd": tmp_path, "confirm": True}
    p.config.set("policy.cooldownSeconds", 0, confirm=True)
    for name, command in ("ops", "echo Seen."), ("broken", "false"), ("away", "cat"):
        p.assistants.add(name, confirm=True)
        p.assistants.bind(name, command=command, **here)
        p.assistants.enable(name, confirm=True)
        p.tasks.schedule("Go", "0 1 * * *", assistant=name, name="nightly")
    p.tasks.pause(p.tasks.schedule("Later", "0 1 * * *", assistant="ops", name="held"))
    p.assistants.pause("away")
    own = {"assistant": "ops", "notify": "trouble"}
    p.tasks.schedule(None, "manual", name="fetch", script="echo 3 rows", **own, **here)
    p.tasks.schedule(
        None,
        "after ops/fetch",
        assistant="away",
        name="digest",
        prompt_file=write("Sum it up.", "digest.md"),
        on_change="date",
        must_answer=True,
        **here,
    )
    p.notify.set(appending_to("all"), env_file=env, **here)
    p.notify.set(appending_to("own"), assistant="ops", **here)
    p.sources.add(
        "chat",
        assistant="ops",
        capture="mention",
        route="decision",
        policy="append",
        senders=["ann"],
        owner_rooms=["dm"],
        allow=["memory"],
        max_waiting=5,
        to_session=True,
        listen="sleep 9",
        decider="echo ignore",
        cwd=tmp_path / "elsewhere",
        confirm=True,
    )
    p.sources.edit("chat", reply=appending_to("posted"), env_file=env, **here)
    p.sources.room("chat", "#ops", capture="all", route="direct", confirm=True)
    p.sources.pause(p.sources.add("old", assistant="ops", confirm=True), confirm=True)
    return p


@pytest.fixture
def second(first, write, clock, tmp_path):
    other = Pactive(tmp_path / "second", clock=clock)
    other.apply(write(first.export().text), confirm=True)
    return other


def test_both_have_the_same_export_and_nothing_is_left_out(first, second, write):
    exported = first.export()
    assert (second.export(), exported.warnings) == (exported, ())
    assert first.plan(write(exported.text)).changes == ()
    assert TOKEN not in exported.text
    mine, theirs = (each.sources.get("chat") for each in (first, second))
    differing = [k for k in mine.__struct_fields__ if getattr(mine, k) != getattr(theirs, k)]
    assert differing == ["id", "assistant_id"]


def test_the_second_alerts_and_keeps_the_pauses(second, clock, tmp_path):
    clock.advance("1h")
    for _ in range(3):
        second.tick()
        clock.advance("1m")
    assert sorted(run.assistant for run in second.runs.list()) == ["broken", "ops"]
    alert = (tmp_path / "all").read_text()
    assert all(word in alert for word in ("broken", "failed", "signed"))
    assert "Seen." in (tmp_path / "own").read_text()


def test_the_second_takes_events_and_replies(second, tmp_path):
    second.inbox.put("chat", "Is it up?", room="#ops", sender="ann")
    second.tick()
    assert (tmp_path / "posted").read_text().split() == ["Seen.", "signed"]
    with pytest.raises(EventsRefused, match="paused"):
        second.inbox.put("old", "Hello")
