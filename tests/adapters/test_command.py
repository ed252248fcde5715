"""The `command` target, with real programs."""

import pytest

from pactive_core.runtime.process import runner
from support.ledger import events, wait_for
from support.turns import HANGS, alive, lines, started, steps

MIB = 1024 * 1024
LONGEST_PROMPT = "x" * 256 * 1024


@pytest.mark.parametrize(
    "prompt",
    [
        "--help",
        "/clear",
        "!touch pwned",
        "@/etc/hostname",
        "$(touch pwned) `touch pwned`; touch pwned",
        "\x1b[2J\x1b]0;title\x07red",
        "检查构建 🚀\u2028a\r\nb\0c",
    ],
)
def test_a_prompt_reaches_the_agent_as_text_after_the_header(turn, tmp_path, prompt):
    run = turn("cat >stdin; echo $#", prompt)

    header, text = (tmp_path / "stdin").read_bytes().decode().split("\n\n", 1)
    assert text == prompt
    assert header.startswith("[pactive] ")
    assert run.task_id in header
    assert run.answer == "0"
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("true", "noop"),
        (r"printf ' \n NO_REPLY \r\n'", "noop"),
        ("echo I will not say NO_REPLY", "ok"),
        ("echo only a warning >&2", "noop"),
    ],
)
def test_only_silence_or_a_bare_no_reply_is_a_noop(turn, script, status):
    assert turn(script).status == status


def test_another_exit_is_a_failure_with_the_end_of_stderr_and_no_delivery(turn, root):
    run = turn("echo partial; seq 100000 >&2; echo out of credit >&2; exit 3")

    assert (run.status, run.reason, run.answer) == ("failed", "exit-3", None)
    assert run.detail.endswith("100000\nout of credit")
    assert len(run.detail) <= 4000
    assert steps(root, run.id) == ["triggered", "claimed", "outcome"]


def test_a_command_that_a_signal_ends_is_a_failure(turn):
    run = turn("echo partial; kill -9 $$")

    assert (run.status, run.reason, run.answer) == ("failed", "signal-9", None)


@pytest.mark.parametrize("script", ["echo fine", "exec <&-; echo fine"])
def test_a_command_need_not_read_its_stdin(turn, script):
    assert turn(script, LONGEST_PROMPT).answer == "fine"


def test_a_command_that_fills_stderr_before_it_reads_gets_the_whole_prompt(turn):
    run = turn(f"head -c {2 * MIB} /dev/zero >&2; tail -n 1 | wc -c", LONGEST_PROMPT)

    assert int(run.answer) == len(LONGEST_PROMPT)


@pytest.mark.slow
def test_a_background_child_that_holds_stdout_does_not_hold_the_run(turn):
    run = turn("sleep 600 & echo $! >pids; echo started")

    assert (run.status, run.answer) == ("ok", "started")


def test_output_that_is_not_utf8_is_replaced(turn):
    assert turn(r"printf 'caf\351 \344\270\255'").answer == "caf\ufffd 中"
    assert turn(r"printf 'bad \377' >&2; exit 1").detail == "bad \ufffd"


def test_the_timeout_stops_the_whole_process_group(turn, tmp_path, monkeypatch):
    # However slowly the script starts, its time runs out only once it has its child.
    exchange, agents = runner._exchange, []

    def once_started(*arguments):
        agents.extend(started(tmp_path))
        return exchange(*arguments)

    monkeypatch.setattr(runner, "_exchange", once_started)
    run = turn("(trap '' TERM; exec sleep 600) & echo $! >pids; echo $$ >>pids; wait", timeout="1s")

    assert (run.status, run.reason) == ("failed", "timeout")
    wait_for(lambda: not alive(agents))


def test_the_timeout_also_stops_a_command_that_closed_its_pipes(turn):
    run = turn(f"exec <&- >&- 2>&-; {HANGS}", timeout="1s")

    assert (run.status, run.reason) == ("failed", "timeout")


def test_an_answer_of_16_mib_is_kept_whole_beside_the_ledger(turn, root):
    run = turn(rf"head -c {16 * MIB} /dev/zero | tr '\0' a")

    assert (run.status, len(run.answer), set(run.answer)) == ("ok", 16 * MIB, {"a"})
    assert (root / "ledger.jsonl").stat().st_size < 64 * 1024
    assert (root / run.answer_file).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("script", [f"head -c {16 * MIB + 1} /dev/zero", "yes", "yes >&2"])
def test_a_command_that_prints_over_16_mib_is_stopped(turn, script):
    run = turn(script)

    assert (run.status, run.reason, run.answer) == ("failed", "output-limit", None)
    assert "16 MiB" in run.detail


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (None, "no executable"),
        ("#!/gone/python\n", "/gone/python"),
        ("#!/bin/sh\r\n", r"/bin/sh\r"),
    ],
    ids=["missing", "its interpreter is missing", "saved on Windows"],
)
def test_a_program_that_cannot_start_for_a_day_adds_few_lines_and_recovers(
    p, root, clock, tmp_path, broken, cause
):
    agent = tmp_path / "agent"
    if broken:
        agent.write_text(broken)
        agent.chmod(0o700)
    p.assistants.bind("default", command=[str(agent)], cwd=tmp_path, confirm=True)
    p.tasks.schedule("poll", "every 5m")
    before = len(events(root))

    for _ in range(48):
        clock.advance("30m")
        p.tick()

    triggered, unreachable = events(root)[before:]
    assert triggered["type"] == "triggered"
    assert cause in unreachable["detail"]
    [run] = p.runs.list()
    assert (run.state, run.reason) == ("waiting", "unreachable")

    agent.write_text("#!/bin/sh\ntail -n 1 >>received; echo back\n")
    agent.chmod(0o700)
    p.tick()

    assert lines(tmp_path / "received") == ["poll"]
    assert p.runs.get(run.id).answer == "back"
    assert p.runs.get(run.id).missed == 287
