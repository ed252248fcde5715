import pytest

from pactive_core import InvalidValue, LimitExceeded, NotFound, Pactive, PersonRequired, WrongState
from support.ledger import events
from support.outbox import agent_in_turn, next_prompt, turn


@pytest.fixture
def memory(p, monkeypatch):
    monkeypatch.setenv("PACTIVE_ASSISTANT", "ops")
    return p.memory


def test_a_correction_supersedes_and_keeps_the_old_one(p, memory):
    memory.note("Port 80", slug="Web Port", tags=["Net, web"], source="the wiki", confidence=0.5)
    memory.note("Port 8080", slug="web_port")
    memory.note("Port 443", slug="tls", supersedes=["web-port"])

    note = memory.show("tls")

    assert [(e.slug, e.rev, e.text, e.superseded_by) for e in note.earlier] == [
        ("web-port", 2, "Port 8080", "tls"),
        ("web-port", 1, "Port 80", "web-port"),
    ]
    assert [(e.tags, e.source, e.confidence) for e in note.earlier] == [
        (("net", "web"), "person", None),
        (("net", "web"), "the wiki", 0.5),
    ]
    assert memory.show("web-port").state == "superseded"
    assert [each.slug for each in memory.list()] == ["tls"]
    assert "Port 80" not in next_prompt(p)


def test_a_made_up_slug_replaces_nothing_and_the_same_note_is_kept_once(memory, root):
    start = "one two three four five six"
    slugs = [
        memory.note(t).slug for t in (f"{start} a", f"{start} b", f"{start} a", "部署 要 VPN", "!")
    ]
    stem = start.replace(" ", "-")
    assert slugs == [stem, f"{stem}-2", stem, "部署-要-vpn", "note"]
    assert len(events(root, "memoryNoted")) == 4


def test_forgetting_and_having_nothing_to_save_leave_a_trace(p, memory):
    memory.note("Wrong", slug="fact")
    memory.forget("fact")
    memory.nothing_to_save("routine")
    assert memory.list() == []
    assert "[pactive] The lines" not in next_prompt(p)
    with pytest.raises(NotFound):
        memory.show("fact")
    memory.note("Right", slug="fact")
    assert [(e.state, e.text) for e in memory.list(all=True)] == [
        ("live", "Right"),
        ("nothing-to-save", "routine"),
        ("forgotten", "Wrong"),
    ]


def test_consolidating_merges_twins_or_the_named_notes_and_loses_no_text(memory):
    memory.note("Use the VPN.", slug="a", tags=["x"], confidence=0.9)
    memory.note("use  the vpn", slug="b", tags=["y"], confidence=0.7)
    memory.note("Use the VPN.", slug="a", scope="peer:lead")
    memory.note("Not on Fridays", slug="c")
    memory.note("Ask first", slug="rules")

    [twin] = memory.consolidate()
    assert (twin.slug, twin.supersedes, set(twin.tags), twin.confidence) == (
        "b",
        ("a",),
        {*"xy"},
        0.7,
    )
    assert memory.consolidate() == []
    [merged] = memory.consolidate(["b", "c"], into="rules")
    assert merged.text.lower().splitlines() == ["ask first", "use the vpn.", "not on fridays"]
    assert [(e.slug, e.scope) for e in memory.list()] == [("rules", "owner"), ("a", "peer:lead")]


def test_each_run_gets_its_own_threads_summary_and_notes(p, memory):
    task = p.tasks.schedule("Report", "now", name="report")
    for thread in "assistant", "task:report", "peer:lead":
        p.summaries.set(f"Of {thread}", thread=thread)
    memory.note("For the owner")
    memory.note("For the peer", scope="peer:lead")
    p.assistants.rename("lead", "boss", confirm=True)
    p.tick()
    p.send("ops", "Hello", from_="boss")
    marks = "Of assistant", "Of task", "Of peer", "For the owner", "For the peer"

    assert [[mark in prompt for mark in marks] for prompt in (turn(p), turn(p))] == [
        [True, True, False, True, False],
        [True, False, True, True, True],
    ]
    assert memory.list()[0].scope == "peer:boss"
    with pytest.raises(NotFound):
        p.summaries.show(thread=f"task:{task.id}")


@pytest.mark.parametrize("size", [0, 100, 1500, 12_000])
def test_what_goes_with_a_prompt_keeps_within_its_size(p, memory, size):
    bare = len(next_prompt(p))
    p.config.set("policy.memoryCharacters", size, confirm=True)
    p.summaries.set("Summary " + "\x01" * 8000)
    for number in range(70):
        memory.note(f"Note {number} " + "long " * 100)

    prompt = next_prompt(p)

    assert len(prompt) - bare <= size
    assert ("Note 69" in prompt, "| Summary" in prompt, "left out" in prompt) == (size > 100,) * 3
    assert "Note 0 " not in prompt


def test_if_rev_stops_a_lost_update_and_the_log_has_each_revision(p, memory, root, clock):
    other = Pactive(root, clock=clock)
    for mine, theirs in (p.summaries, other.summaries), (p.focus, other.focus):
        rev = mine.show().rev
        first = theirs.set("Theirs", if_rev=rev)
        with pytest.raises(WrongState, match="at rev 1, not 0"):
            mine.set("Mine", if_rev=rev)
        mine.set("Both", if_rev=1)
        mine.set("Another's", assistant="lead")
        assert [(e.rev, e.text) for e in mine.log()] == [(2, "Both"), (1, "Theirs")]
        assert events(root)[first.covers]["text"] == "Theirs"
    p.summaries.set("x", title="Release", covers=3)
    assert p.summaries.set("y").title == "Release"


def test_an_agent_has_its_own_memory_alone_and_its_notes_name_their_run(p, memory):
    p.tasks.schedule("Learn", "now")
    agent, delivery = agent_in_turn(p)
    calls = [
        (
            "memory",
            {"action": "note", "text": "A fact", "tags": "a,b", "confidence": 0.8},
            "a-fact",
        ),
        ("memory", {"action": "ls", "tags": "b"}, "'A fact'"),
        ("memory", {"action": "show", "slug": "a-fact"}, "confidence 0.8):\nA fact"),
        (
            "memory",
            {"action": "consolidate", "slugs": "a-fact", "slug": "b"},
            "b supersedes a-fact",
        ),
        ("memory", {"action": "nothing"}, "nothing to save"),
        ("memory", {"action": "show"}, "slug (needed)"),
        ("summary", {"text": "So far", "if_rev": 0}, "rev 1"),
        ("summary", {}, "So far"),
        ("focus", {"text": "Outages", "if_rev": 3}, "wrong_state"),
        ("peers", {}, "assistant ops (you)\nassistant lead"),
    ]
    for name, arguments, expected in calls:
        assert expected in agent.tools.call(f"pactive_{name}", arguments).text
    assert memory.list()[0].source == delivery.id
    for call in agent.memory.list, agent.summaries.show, agent.focus.show:
        with pytest.raises(PersonRequired):
            call(assistant="lead")


def test_what_is_past_a_limit_or_malformed_is_refused(p, memory, monkeypatch):
    monkeypatch.setattr("pactive_core.features.memory.rules.edit.MOST_NOTES", 1)
    memory.note("First", slug="a")
    memory.note("A correction", slug="a")
    memory.note("Another scope", scope="peer:lead")
    for error, match, text, options in [
        (LimitExceeded, "at most 1 notes", "Second", {}),
        (LimitExceeded, "8 KiB", "x" * 8193, {"slug": "a"}),
        (InvalidValue, "from 0 to 1", "x", {"confidence": float("nan")}),
        (InvalidValue, "A scope is", "x", {"scope": "room"}),
        (InvalidValue, "letters or digits", "x", {"slug": "../"}),
        (NotFound, "no note 'b'", "x", {"supersedes": "b"}),
    ]:
        with pytest.raises(error, match=match):
            memory.note(text, **options)


def test_a_note_is_forgotten_as_it_is_found_and_goes_with_its_peer(p, memory):
    for slug in "C", "C++", "C#":
        memory.note("A language", slug=slug, scope="peer:lead")
    memory.forget("c++")
    assert [each.slug for each in memory.list()] == ["c#", "c"]
    p.assistants.remove("lead", confirm=True)
    assert memory.list() == []
