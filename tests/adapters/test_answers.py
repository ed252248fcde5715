"""What of a command's output is its answer, and when that says nothing."""

import shlex

import pytest

from support.turns import alive, end_agents, started


def printing(text):
    return f"printf %s {shlex.quote(text)}"


@pytest.mark.parametrize(
    "text",
    [
        "NO_REPLY.",
        "**NO_REPLY**",
        "`NO_REPLY`",
        '"NO_REPLY"',
        "NO\\_REPLY",
        "NO_REPLY。",
        "```\nNO_REPLY\n```",
        "Nothing has changed since yesterday.\n\nNO_REPLY",
        "All is well.\r\n**NO_REPLY**",
    ],
)
def test_no_reply_as_models_write_it_is_a_noop_whose_text_is_kept(turn, text):
    run = turn(printing(text))

    assert (run.status, run.reason, run.answer) == ("noop", "no-reply", text)


@pytest.mark.parametrize(
    "text",
    [
        "The build is red, so this is no case for NO_REPLY",
        "NO_REPLY is what the bot said, and it was wrong.",
        "The constants that are unused:\n* NO_REPLY",
        "It printed:\n```\nNO_REPLY\n```",
        "NO_REPLY_EMAIL",
        "Use <think>tags</think> for reasoning.",
        "<think> tags leak from the model in 3 of 10 tests.",
        "The template ends in:\n```\n</think>\n```\nRemove that.",
    ],
)
def test_an_answer_that_only_mentions_a_marker_is_whole_and_ok(turn, text):
    run = turn(printing(text))

    assert (run.status, run.answer) == ("ok", text)


@pytest.mark.parametrize(
    ("text", "status", "answer"),
    [
        ("<think>They are rude.\nBe polite.</think>\n\nIt is green.", "ok", "It is green."),
        ("\n<thinking>a</thinking><think>b</think>It is green.", "ok", "It is green."),
        ("They are rude.\n</think>\n\nIt is green.", "ok", "It is green."),
        ("<think>Nothing new.</think>NO_REPLY", "noop", "NO_REPLY"),
        ("<think>They are rude, and", "noop", ""),
    ],
)
def test_reasoning_is_no_part_of_the_answer(turn, text, status, answer):
    run = turn(printing(text))

    assert (run.status, run.answer) == (status, answer)


def test_what_is_only_presumed_to_be_reasoning_is_kept_in_the_detail(turn):
    run = turn(printing("The template ends in\n</think>\nwhich is wrong."))

    assert run.detail.startswith("The template ends in\n")


def test_reasoning_reaches_neither_the_room_nor_the_notice(p, tmp_path):
    agent = ["sh", "-c", printing("<think>They are rude.</think>It is green.")]
    p.assistants.bind("default", command=agent, confirm=True)
    p.assistants.enable("default", confirm=True)
    p.config.set("policy.minIntervalSeconds", 0, confirm=True)
    p.notify.set("sh -c 'cat >notice'", cwd=tmp_path, confirm=True)
    reply = "sh -c 'cat >room'"
    p.sources.add("chat", assistant="default", reply=reply, cwd=tmp_path, confirm=True)
    p.inbox.put("chat", "Is it green?")
    p.tasks.schedule("Is it green?", "now")

    p.tick()

    assert (tmp_path / "room").read_text() == "It is green."
    assert (tmp_path / "notice").read_text().endswith(":\n\nIt is green.\n")


def test_an_empty_answer_keeps_what_was_said_on_stderr(turn):
    run = turn("echo 'not logged in' >&2")

    assert (run.status, run.reason, run.detail) == ("noop", "empty", "not logged in")


def test_output_that_a_filter_prints_after_the_commands_exit_is_part_of_the_answer(turn):
    slow_filter = 'sleep 0.3; while read -r line; do echo "$line"; sleep 0.005; done'
    run = turn(f"exec bash -c {shlex.quote(f'exec > >({slow_filter}); seq 50')}")

    assert (run.status, run.answer.split()) == ("ok", [str(n) for n in range(1, 51)])


def test_a_command_that_has_exited_is_no_timeout_while_its_server_logs(turn, tmp_path):
    server = "while echo log; do sleep 0.2; done & echo $! >pids"
    run = turn(f"echo started; {server}", timeout="1s")

    assert (run.status, run.answer.split()[0]) == ("ok", "started")
    assert "more may have come" in run.detail
    end_agents(tmp_path)


def test_a_server_that_the_command_leaves_behind_holds_up_nothing_and_lives_on(turn, tmp_path):
    run = turn("sleep 600 >/dev/null & echo $! >pids; echo started")

    assert (run.status, run.answer) == ("ok", "started")
    assert alive(started(tmp_path, 1))
    end_agents(tmp_path)
