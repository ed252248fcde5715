"""Projects that share an assistant stay apart."""

import pytest

from support.agents import lift_limits
from support.sessions import ask_for, carry


@pytest.fixture(autouse=True)
def _no_limits(p):
    lift_limits(p)


@pytest.fixture
def theirs(open_session):
    return ask_for(open_session(folder="other"), "Theirs", name="build")


def call(session, tool, **arguments):
    session.prompted()
    return session.tools.call(f"pactive_{tool}", arguments).text


def test_a_session_lists_its_own_and_the_shared_tasks_unless_it_asks_for_more(p, session, theirs):
    own, shared = ask_for(session, "Ours"), p.tasks.schedule("Shared", "1h").id
    listed = call(session, "list")
    assert [each in listed for each in (own, shared, theirs)] == [True, True, False]
    assert "Other folders have 1 more" in listed
    assert "/other\": 'Theirs'" in call(session, "list", all=True)
    assert "Theirs" not in p.slash_commands.run("list", session.id).text
    assert theirs in p.slash_commands.run("list all", session.id).text

    in_its_shell = p.as_agent(session_id=session.id).tasks
    assert [len(in_its_shell.list()), len(in_its_shell.list("default"))] == [2, 3]


@pytest.mark.parametrize("ref", ["build", "last", "default/build", "PREFIX"])
def test_only_its_whole_id_changes_another_folders_task(p, session, theirs, ref):
    ref = ref.replace("PREFIX", theirs[:8])
    assert "belongs to another folder" in call(session, "cancel", task=ref)
    assert "belongs to another folder" in call(session, "edit", task=ref, prompt="Ours")
    for command in ("cancel", "pause", "snooze", "retry"):
        assert "another folder" in p.slash_commands.run(f"{command} {ref}", session.id).text
    assert p.tasks.get(theirs).prompt == "Theirs"
    assert call(session, "cancel", task=theirs).startswith("Cancelled")


@pytest.mark.parametrize("command", ["retry", "snooze"])
def test_another_folders_ended_task_does_not_come_again_by_its_name(
    p, session, open_session, command
):
    ask_for(other := open_session(folder="other"), "Theirs", "now", name="deploy")
    carry(other)
    assert "another folder" in p.slash_commands.run(f"{command} deploy", session.id).text


@pytest.mark.parametrize(("made_in", "taken_in"), [("repo", "repo/src"), ("repo/a", "repo/b/c")])
def test_any_session_of_the_repository_takes_a_waiting_task(
    tmp_path, clock, open_session, made_in, taken_in
):
    (tmp_path / "repo/.git").mkdir(parents=True)
    (tmp_path / "repo/vendored").mkdir()
    (tmp_path / "repo/vendored/.git").write_text("gitdir: elsewhere")
    ask_for(first := open_session(folder=made_in), "Check")
    first.close()
    clock.advance("10m")
    assert [carry(open_session(folder=each)) for each in ("repo2", "repo/vendored")] == [None] * 2
    assert carry(open_session(folder=taken_in)) == "Check"


def test_a_session_or_a_target_in_the_very_folder_comes_first(p, tmp_path, clock, open_session):
    (tmp_path / "repo/.git").mkdir(parents=True)
    ask_for(first := open_session(folder="repo"), "Check", "every 2h")
    first.close()
    same, below = open_session(folder="repo"), open_session(folder="repo/src")
    clock.advance("2h")
    assert (carry(below), carry(same)) == (None, "Check")
    same.close()
    p.assistants.bind("default", command="cat", cwd=tmp_path / "repo", confirm=True)
    clock.advance("2h")
    assert carry(below) is None
    assert "answered" in [event.type for event in p.tick().events]


@pytest.mark.parametrize("has_dotfiles", [False, True])
def test_outside_a_repository_a_subfolder_is_another_project(
    tmp_path, clock, open_session, monkeypatch, has_dotfiles
):
    monkeypatch.setenv("HOME", str(tmp_path))
    if has_dotfiles:
        (tmp_path / ".git").mkdir()
    ask_for(first := open_session(folder="work"))
    first.close()
    clock.advance("10m")
    assert carry(open_session(folder="work/api")) is None
