"""What a session notes goes with its project's prompts, and to each conversation once."""

import pytest

from pactive_core import AmbiguousName
from support.outbox import next_prompt
from support.sessions import ask_for, begin_turn


def remember(session, tool="memory", **arguments):
    arguments = {"action": "note", **arguments} if tool == "memory" else arguments
    reply = session.tools.call(f"pactive_{tool}", arguments)
    assert not reply.is_error, reply.text
    return reply.text


def prompt_to(session):
    ask_for(session, when="now")
    session.answer((delivery := session.take()).id, "done")
    return delivery.prompt


@pytest.mark.parametrize("tool", ["memory", "summary"])
def test_it_goes_with_that_folders_prompts_only(p, session, open_session, tool):
    remember(session, tool, text="Tabs here")
    assert "Tabs here" in prompt_to(open_session())
    assert "Tabs here" not in prompt_to(other := open_session(folder="other"))
    assert "Tabs here" not in other.tools.call("pactive_memory", {"action": "ls"}).text
    assert "Tabs here" not in other.tools.call("pactive_summary").text


def test_it_goes_to_a_target_in_that_folder(p, tmp_path, open_session):
    remember(session := open_session(assistant="ops"), text="Tabs here")
    session.close()
    assert "Tabs here" not in next_prompt(p)
    (tmp_path / "project").mkdir()
    p.assistants.bind("ops", command="cat", cwd=tmp_path / "project", confirm=True)
    assert "Tabs here" in p.tasks.run(p.tasks.schedule("Go on", "1h", assistant="ops")).answer


def test_two_projects_each_have_their_own_note_of_one_slug(p, session, open_session):
    remember(session, slug="style", text="Tabs")
    remember(other := open_session(folder="other"), slug="style", text="Spaces")
    assert "Tabs" in remember(session, action="show", slug="style")
    remember(other, action="forget", slug="style")
    assert other.tools.call("pactive_memory", {"action": "forget", "slug": "style"}).is_error
    assert [note.text for note in p.memory.list()] == ["Tabs"]


def test_a_projects_note_stands_in_for_the_owners_there_and_leaves_it_whole(p, open_session):
    p.memory.note("Run make test", slug="tests")
    remember(open_session(), slug="tests", text="Run pytest")
    here, there = prompt_to(open_session()), prompt_to(open_session(folder="other"))
    assert ("pytest" in here, "make test" in here) == (True, False)
    assert ("pytest" in there, "make test" in there) == (False, True)


def test_a_note_from_a_folder_above_stays_there(open_session):
    remember(open_session(folder="."), text="Private")
    assert "Private" not in prompt_to(open_session())


@pytest.mark.parametrize(
    "path", ["/x/sk-ant-api03-Zq8Lm2Xv9Rt4Yb7Nc1Kd6Wf", "/a/../b", "/a\nb", "a"]
)
@pytest.mark.parametrize("tool", ["memory", "summary"])
def test_a_folder_that_holds_a_secret_or_could_match_none_is_refused(session, tool, path):
    place = (
        {"action": "note", "scope": f"folder:{path}"}
        if tool == "memory"
        else {"thread": f"folder:{path}"}
    )
    assert session.tools.call(f"pactive_{tool}", {"text": "x", **place}).text.startswith("invalid_")


def test_a_person_is_told_which_folders_have_a_note(p, session, open_session):
    for each in (session, open_session(folder="other")):
        remember(each, slug="style", text="Tabs")
    with pytest.raises(AmbiguousName, match="/project, folder:"):
        p.memory.forget("style")


def test_a_conversation_gets_each_note_and_summary_once(p, session, open_session):
    p.memory.note("First fact", slug="first")
    p.memory.note("Second fact")
    p.summaries.set("Where we are")
    assert "Where we are" in prompt_to(session)
    assert "|" not in prompt_to(session)

    p.memory.note("First fact, corrected", slug="first")
    prompt = prompt_to(session)
    assert ("corrected" in prompt, "Second" in prompt, "Where" in prompt) == (True, False, False)
    assert "Second fact" in prompt_to(open_session())


def test_a_tasks_summary_is_still_new_after_other_prompts(p, clock, session):
    task = ask_for(session, when="every 2h")
    p.memory.note("A fact")
    p.summaries.set("Half done", thread=f"task:{task}")
    assert "Half done" not in prompt_to(session)
    clock.advance("2h")
    assert "Half done" in session.take().prompt


def test_a_prompt_that_did_not_arrive_does_not_count(p, clock, session):
    p.memory.note("A fact")
    ask_for(session, when="now")
    session.refused(session.take().id)
    clock.advance("5s")
    assert "A fact" in begin_turn(session).prompt


def test_after_a_compaction_all_is_sent_again_even_its_own_notes(p, session):
    p.memory.note("A fact")
    remember(session, text="Its own")
    prompt = prompt_to(session)
    assert ("A fact" in prompt, "Its own" in prompt) == (True, False)
    session.compacted()
    prompt = prompt_to(session)
    assert ("A fact" in prompt, "Its own" in prompt) == (True, True)
