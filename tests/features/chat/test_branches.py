"""A turn in a chat that leaves its work on a branch."""

import pytest

from support.repositories import make_repository


@pytest.mark.slow
def test_the_room_hears_of_the_branch(p, service, tmp_path):
    folder = make_repository(tmp_path / "repository")
    command = "sh -c 'echo x >code; echo Done'"
    p.assistants.bind("ops", command=command, cwd=folder, worktree=True, confirm=True)
    service.say("write it")
    assert "1 file changed" in service.heard("Branch pactive/")
