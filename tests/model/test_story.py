"""A run's steps in words."""

from typing import get_args

import pytest

from pactive_core.features.wiring import SCHEMA
from pactive_core.model.events.runs import RunEvent
from pactive_core.model.explain.story import SENTENCES, story
from support.repositories import home_fixture, repo_fixture, sh  # noqa: F401


def told(run):
    return [sentence for _, sentence in story(run.steps)]


def test_each_type_of_step_has_a_sentence():
    steps = (kind for kind in get_args(SCHEMA.events) if issubclass(kind, RunEvent))
    assert set(SENTENCES) == {kind.__struct_config__.tag for kind in steps}


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ({"check": "true"}, "The check found work (exit code 0)."),
        ({"check": "true", "on_change": "echo 1"}, "The check found work (exit code 0)."),
        ({"check": "false"}, "The check found nothing to do (exit code 1)."),
        ({"check": sh("echo oh no >&2; exit 3")}, "The check failed (exit code 3): oh no"),
        ({"done": "false"}, "The done test says that the work is not done (exit code 1)."),
        ({"done": "true"}, "The done test says that the work is done (exit code 0)."),
    ],
)
def test_a_test_is_told_by_what_it_found(p, options, sentence):
    p.assistants.bind("default", command="echo 42", confirm=True)
    assert sentence in told(p.tasks.run(p.tasks.schedule("Go", "now", confirm=True, **options)))


def test_a_run_in_a_worktree_names_that_and_not_the_checkout_or_the_answer(p, repo):
    p.assistants.bind("default", command=sh("echo x > code; echo MENDED"), cwd=repo, confirm=True)
    text = " ".join(told(p.tasks.run(p.tasks.schedule("Go", "now", worktree=True))))
    assert "pactive-worktrees" in text
    assert str(repo) not in text
    assert "MENDED" not in text
