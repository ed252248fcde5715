import pytest

from support.repositories import home_fixture, repo_fixture, sh  # noqa: F401
from support.setups.jobs import *  # noqa: F403


@pytest.fixture
def schedule(p, repo):
    """Schedule a task for now, whose turn is the script. Its other commands are scripts too."""

    def schedule(script, folder=repo, assistant="default", when="now", **options):
        p.assistants.bind(assistant, command=sh(f"{script}\necho done"), cwd=folder, confirm=True)
        commands = {key: sh(options[key]) for key in ("check", "done", "setup") if key in options}
        place = {} if {"access", "in_place"} & options.keys() else {"worktree": True}
        options = {**place, **options, **commands, **({"cwd": folder} if commands else {})}
        return p.tasks.schedule("Fix it", when, assistant=assistant, confirm=True, **options)

    return schedule


@pytest.fixture
def work(p, schedule):
    """Schedule such a task, tick, and return its run."""

    def work(script, *args, **options):
        task = schedule(script, *args, **options)
        p.tick()
        return p.runs.get(p.runs.list(task=task)[0])

    return work


@pytest.fixture
def phone(p, tmp_path):
    """Return what a notify command has been told so far."""
    (file := tmp_path / "told").touch()
    p.notify.set(["sh", "-c", f"cat >> {file}"], confirm=True)
    file.write_text("")
    return file.read_text
