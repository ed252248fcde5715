"""`--on-change` and `--prompt-file`, which read the world anew for each run."""

import os

import pytest

from pactive_core import Answer, ConfirmationRequired, Ended, InvalidValue
from support.repositories import sh


@pytest.fixture
def watched(tmp_path):
    (file := tmp_path / "prs").write_text("#1 open\n")
    return file


@pytest.fixture
def watch(p, watched):
    return p.tasks.schedule("Review", "manual", on_change=["cat", str(watched)], confirm=True)


def diff_in(handover):
    return [line[2:] for line in handover.prompt.splitlines() if line[:3] in ("| +", "| -")]


def test_only_a_change_wakes_the_agent_which_sees_the_difference(p, agent, watch, watched):
    results = [p.tasks.run(watch), p.tasks.run(watch)]
    assert p.why(watch.id).quiet_checks == 1
    watched.write_text("#1 merged\n#2 open\n")
    results += p.tasks.run(watch), p.tasks.run(watch)
    assert [run.status for run in results] == ["ok", "noop", "ok", "noop"]
    assert [*map(diff_in, agent.received)] == [["+#1 open"], ["-#1 open", "+#1 merged", "+#2 open"]]


def test_a_change_whose_turn_failed_is_shown_again(p, agent, watch, watched):
    p.tasks.run(watch)
    watched.write_text("#1 open\n#2 open\n")
    agent.reply = lambda handover: [Ended("failed", "model-error")]
    p.tasks.run(watch)
    watched.write_text("#1 open\n#2 open\n#3 open\n")
    agent.reply = lambda handover: [Answer("NO_REPLY")]
    p.tasks.run(watch)
    assert diff_in(agent.received[-1]) == ["+#2 open", "+#3 open"]
    assert p.tasks.run(watch).reason == "nothing-to-do"


def test_a_change_during_the_turn_is_not_taken_for_seen(p, agent, watch, watched):
    agent.reply = lambda handover: [Answer(str(watched.write_text("#9 open\n")))]
    assert [p.tasks.run(watch).status for _ in range(3)] == ["ok", "ok", "noop"]


@pytest.mark.parametrize(
    ("script", "words"), [("echo down >&2; exit 1", "down"), ("yes | head -c 300000", "256 KiB")]
)
def test_a_command_that_fails_is_no_change(p, agent, script, words):
    run = p.tasks.run(p.tasks.schedule("x", "manual", on_change=sh(script), confirm=True))
    assert (run.status, run.reason, agent.received) == ("failed", "on-change-error", [])
    assert words in run.detail


def test_a_change_too_long_for_one_prompt_is_shown_over_several_runs(p, agent, watch, watched):
    lines = [f"#{number} is open" for number in range(6000)]
    watched.write_text("\n".join(lines))
    assert [p.tasks.run(watch).status for _ in range(4)] == ["ok", "ok", "ok", "noop"]
    assert [line[1:] for each in agent.received for line in diff_in(each)] == lines


def test_the_longest_line_is_shown_whole(p, agent, watch, watched):
    for letter in "ab":
        watched.write_text(f'{letter}"' * 128 * 1024)
        assert p.tasks.run(watch).status == "ok"
    assert [*map(len, diff_in(agent.received[1]))] == [256 * 1024 + 1] * 2


def test_erasing_a_run_erases_the_diff_that_quotes_its_output(p, root, watch, watched):
    watched.write_text("zebra crossing\n")
    first = p.tasks.run(watch)
    for text in ("second\n", "third\n"):
        watched.write_text(text)
        p.tasks.run(watch)
    p.ledger.erase(run=first.id, confirm=True)
    ledger = (root / "ledger.jsonl").read_text()
    assert ("zebra" in ledger, "+third" in ledger) == (False, True)


def test_a_secret_in_the_output_is_no_change_and_is_not_kept(p, root, watch, watched):
    watched.write_text(f"token ghp_{'a1B2c3D4e5F6' * 3}\n")
    assert [p.tasks.run(watch).status for _ in range(2)] == ["ok", "noop"]
    assert "a1B2c3" not in (root / "ledger.jsonl").read_text()


def test_what_was_seen_outlasts_an_edit_and_old_age_but_not_another_command(
    p, clock, watch, watched
):
    p.tasks.run(watch)
    p.tasks.edit(watch, prompt="Review well")
    clock.advance("100d")
    p.ledger.erase(before="90d", confirm=True)
    assert p.tasks.run(watch).status == "noop"
    p.tasks.edit(watch, on_change=["sort", str(watched)], confirm=True)
    assert p.tasks.run(watch).status == "ok"


def test_the_prompt_has_both_a_checks_output_and_the_difference(p, agent, watch):
    p.tasks.run(p.tasks.edit(watch, check="echo ready", confirm=True))
    assert "| ready" in agent.received[0].prompt
    assert diff_in(agent.received[0]) == ["+#1 open"]


def test_no_worktree_is_made_while_nothing_changes(p, repo, watch):
    p.assistants.bind("default", command="echo done", cwd=repo, worktree=True, confirm=True)
    first, second = p.tasks.run(watch), p.tasks.run(watch)
    assert (first.status, bool(first.workspace), second.workspace) == ("ok", True, None)


@pytest.mark.parametrize("saved", [b"Second\nline\n", "\ufeffSecond\r\nline\r\n".encode()])
def test_a_prompt_file_is_read_at_each_run(p, agent, tmp_path, saved):
    (file := tmp_path / "prompt.md").write_text("First")
    task = p.tasks.schedule(when="manual", prompt_file=file, confirm=True)
    p.tasks.run(task)
    file.write_bytes(saved)
    p.tasks.run(task)
    assert [each.prompt.split("\n\n")[-1] for each in agent.received] == ["First", "Second\nline"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda file: None, "No such file"),
        (os.mkfifo, "no regular file"),
        (lambda file: file.write_text(" \n"), "empty"),
        (lambda file: file.write_text("é", "utf-16"), "UTF-8"),
        (lambda file: file.write_text("x" * 300_000), "256 KiB"),
    ],
)
def test_a_prompt_file_with_no_prompt_is_refused_and_fails_a_run(p, agent, tmp_path, spoil, words):
    (file := tmp_path / "prompt.md").write_text("Fine")
    task = p.tasks.schedule(when="manual", prompt_file=file, confirm=True)
    file.unlink()
    spoil(file)
    run = p.tasks.run(task)
    assert (run.status, run.reason, agent.received) == ("failed", "prompt-file-error", [])
    assert words in run.detail
    with pytest.raises(InvalidValue, match=words):
        p.tasks.schedule(when="manual", prompt_file=file, confirm=True)


@pytest.mark.parametrize("option", ["on_change", "script", "prompt_file"])
def test_they_need_a_confirmation(p, watched, option):
    prompt = "x" if option == "on_change" else None
    with pytest.raises(ConfirmationRequired):
        p.tasks.schedule(prompt, "1h", **{option: str(watched)})


def test_a_task_has_one_of_a_prompt_a_file_and_a_script(p, watched):
    with pytest.raises(InvalidValue, match="only one"):
        p.tasks.schedule("x", "1h", script="true", confirm=True)
    task = p.tasks.schedule("x", "1h")
    task = p.tasks.edit(task, prompt_file=watched, confirm=True)
    assert (task.prompt, task.prompt_file) == ("", str(watched))
    task = p.tasks.edit(task, script="true", confirm=True)
    assert (task.script, task.prompt_file) == (True, None)
    with pytest.raises(InvalidValue, match="needs a prompt"):
        p.tasks.edit(task, script=None, confirm=True)
    assert not p.tasks.edit(task, prompt="y", confirm=True).script
