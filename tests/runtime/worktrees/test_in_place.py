"""Turns that write in a folder itself, and runs that cannot have the worktree that they need."""

from pathlib import Path

import pytest

from pactive_core import Answer
from pactive_core.model.events.assistants import AssistantBound, Binding
from support.ledger import wait_for
from support.repositories import bytes_of, git, leave_unfinished_work, worktrees_in


@pytest.mark.parametrize("is_a_repository", [True, False])
def test_turns_take_a_folder_one_at_a_time(p, agent, repo, tmp_path, is_a_repository):
    folder, seen = repo if is_a_repository else tmp_path / "plain", []
    (folder / "src/.git/info").mkdir(parents=True)  # A sandbox's leavings make no repository.

    def turn(handover):
        p.tick()
        wait_for(lambda: all(p.why(run.id).reason != "checking" for run in p.runs.list()))
        waiting = [p.why(run.id) for run in p.runs.list(status="waiting")]
        seen.append((len(p.runs.list(status="in-flight")), waiting))
        Path(handover.binding.command.cwd, "mine").touch()
        return [Answer("done")]

    agent.reply, agent.access_levels = turn, ("write",)
    p.assistants.add("other", confirm=True)
    for name, cwd in ("default", folder), ("other", folder / "src"):
        p.assistants.bind(name, adapter="recorder", command="true", cwd=cwd, confirm=True)
        place = {"in_place": True} if is_a_repository else {}
        p.tasks.schedule("Go", "now", assistant=name, access="write", confirm=True, **place)
    p.tick()
    assert [(run.status, run.workspace) for run in p.runs.list()] == [("ok", None)] * 2
    assert ([count for count, _ in seen], len([*folder.rglob("mine")])) == ([1, 1], 2)
    [why] = seen[0][1]
    assert (why.reason, f"writes in {folder}" in why.detail) == ("folder-busy", True)


def test_two_runs_have_their_worktrees_at_once(p, schedule, repo, home, tmp_path):
    leave_unfinished_work(repo)
    before = bytes_of(repo)
    p.assistants.add("other", confirm=True)
    for name, peer in ("default", "other"), ("other", "default"):
        meet = f"touch {tmp_path}/{name}; until [ -e {tmp_path}/{peer} ]; do sleep 0.01; done"
        schedule(f"{meet}; echo {name} > code", assistant=name, timeout="20s")
    p.tick()
    on_branches = {git(repo, "show", f"{run.workspace.branch}:code") for run in p.runs.list()}
    assert (on_branches, bytes_of(repo), worktrees_in(home)) == ({"default", "other"}, before, [])


@pytest.mark.parametrize("where", ["target with no folder", "outbox", "session"])
def test_a_run_is_not_sent_where_it_cannot_have_its_worktree(p, agent, repo, open_session, where):
    p.assistants.bind("default", command="true", cwd=repo, confirm=True)
    task = p.tasks.schedule("Go", "now", worktree=True, confirm=True)
    p.assistants.unbind("default", confirm=True)
    if where == "session":
        assert open_session().take() is None
    elif where == "outbox":
        assert not p.outbox.take()
    else:
        p._context.change(
            lambda c: c.record(
                AssistantBound, assistant_id=task.assistant_id, target=Binding("recorder")
            )
        )
    p.tick()
    why = p.why(task.id)
    assert (agent.received, why.last_run.state, "worktree" in why.detail) == ([], "waiting", True)
