"""Codex's adapter, on lines written here. The real program is in tests/hosts/codex."""

import json
import time
from datetime import UTC, datetime

import pytest

from pactive_adapters.codex.client import named_minute
from pactive_adapters.codex.reader import CodexReader
from pactive_adapters.codex.target import CodexTarget
from pactive_core import Answer, Binding, InvalidValue, NotSent, RunSettings, StoredCommand
from pactive_core.adapter import Entry, Finished

RESET = 1_800_000_030
SANDBOX = {"type": "workspaceWrite", "networkAccess": False}
LIMIT = {"message": "You've hit your usage limit.", "codexErrorInfo": "usageLimitExceeded"}


def event(method, thread="main", **params):
    return {"method": method, "params": {"threadId": thread, "turnId": "now", **params}}


def started(thread="main"):
    return event("turn/started", thread, turn={"id": "now"})


def ended(status="completed", error=None, thread="main"):
    return event("turn/completed", thread, turn={"id": "now", "status": status, "error": error})


def item(kind, thread="main", **fields):
    both = ("item/started", "item/completed")
    return [event(method, thread, item={"type": kind, "id": "1", **fields}) for method in both]


def total(tokens, last=100, thread="main", **more):
    usage = {"total": {"inputTokens": tokens}, "last": {"inputTokens": last}}
    return event("thread/tokenUsage/updated", thread, tokenUsage=usage, **more)


def retry(status, details=None):
    info = {"responseStreamDisconnected": {"httpStatusCode": status}}
    error = {"message": "Reconnecting", "additionalDetails": details, "codexErrorInfo": info}
    return event("error", error=error, willRetry=True)


def read(*events, access="write", resumed=None, before=()):
    reader = CodexReader(access, resumed)
    opened = event("pactive/opened", model="gpt-5", sandbox=SANDBOX)
    for each in (*before, opened, started(), *events):
        reader.read_line(json.dumps(each).encode())
    return reader


def receipt(*events, cut=None, **options):
    return read(*events, **options).last_receipt(Finished(None if cut else 0, cut=cut))


ANSWER = (*item("agentMessage", text="the answer"), ended())


def test_each_request_of_the_new_turn_counts_once():
    request = event("rawResponse/completed", usage={"inputTokens": 100})
    earlier = total(5000, turnId="earlier")
    repeated, overflowed = total(5100), total(0, last=0)
    child = started("child"), total(900, thread="child"), total(1000, thread="child")
    events = request, total(5100), repeated, overflowed, total(100), *child

    last = receipt(*events, *ANSWER, resumed="main", before=[earlier])

    assert (last.usage.input_tokens, last.usage.cost_estimated) == (400, True)


def test_a_sub_agent_neither_answers_nor_ends_the_turn():
    reader = read(*item("agentMessage", "child", text="mine"), ended("failed", LIMIT, "child"))

    assert (reader.text, reader.stop, reader.limit) == ("", None, None)


@pytest.mark.parametrize(
    ("minute", "resets_at"), [(RESET - 30, RESET), (RESET + 90, RESET + 150), (None, RESET + 9000)]
)
def test_the_reset_is_that_of_the_window_which_the_message_names(minute, resets_at):
    windows = {
        "primary": {"usedPercent": 100, "resetsAt": RESET},
        "secondary": {"usedPercent": 100, "resetsAt": RESET + 9000},
    }
    told = event("account/rateLimits/updated", rateLimits=windows)

    last = receipt(told, event("pactive/reset", minute=minute), ended("failed", LIMIT))

    assert (last.reason, last.has_worked) == ("usage-limit", False)
    assert last.resets_at == datetime.fromtimestamp(resets_at, UTC)


def test_a_window_whose_reset_makes_no_sense_is_passed_over():
    windows = {"primary": {"usedPercent": 5, "resetsAt": RESET * 1000}}

    assert read(event("account/rateLimits/updated", rateLimits=windows)).windows == []


def test_the_minute_in_a_limits_message_is_local():
    later = time.localtime(named_minute("Try again at Jan 2nd, 2031 12:35 AM."))
    today = time.localtime(named_minute("Upgrade, or try again at 8:39 PM."))

    assert (later[:5], today[3:5]) == ((2031, 1, 2, 0, 35), (20, 39))
    assert named_minute("Try again later.") is None


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (retry(429), "usage-limit"),
        (retry(402), "usage-limit"),
        (retry(529), "overloaded"),
        (retry(401), "login"),
        (retry(None, "Connection failed: error sending request"), "offline"),
        (retry(403, "Connection failed"), None),
        (retry(None, "stream closed early"), None),
    ],
)
def test_a_plain_error_ends_the_wait_for_codex_unless_it_gets_through(error, reason):
    limit = read(error).limit

    assert (limit and limit.reason) == reason
    assert isinstance(receipt(error, *ANSWER), Answer)


def test_work_that_began_as_codex_was_stopped_for_waiting_is_not_sent_again():
    events = retry(529), *item("commandExecution", command="make"), ended("interrupted")

    last = receipt(*events, cut="lingered")

    assert (last.reason, last.has_worked) == ("overloaded", True)


def test_the_agents_words_are_no_error_and_no_refusal():
    words = "patch rejected: Read-only file system. You've hit your usage limit"
    command = item("commandExecution", status="completed", aggregatedOutput=words)

    last = receipt(*command, *item("agentMessage", text=words), ended())

    assert (last.text, last.denied_tools) == (words, ())


@pytest.mark.parametrize(
    ("events", "tool"),
    [
        (
            item("commandExecution", status="failed", aggregatedOutput="Could not resolve host"),
            "shell",
        ),
        (item("fileChange", status="declined"), "apply_patch"),
        (
            item(
                "mcpToolCall",
                server="s",
                tool="t",
                error={"message": "MCP tool call requires approval"},
            ),
            "mcp__s__t",
        ),
    ],
)
def test_a_refusal_fails_a_run_except_under_read(events, tool):
    under_read = read(*events, *ANSWER, access="read")

    assert receipt(*events, *ANSWER).denied_tools == (tool,)
    assert not under_read.last_receipt(Finished(0)).denied_tools
    assert tool in under_read.notes[0]


def test_the_transcript_has_each_call_once_with_its_files():
    changes = [{"path": "old", "kind": {"type": "update", "move_path": "new"}}]
    call, output = (
        {"type": "response_item", "payload": {"type": kind, "call_id": "1", "name": "apply_patch"}}
        for kind in ("custom_tool_call", "custom_tool_call_output")
    )

    assert read(call, *item("fileChange", changes=changes), output, *ANSWER).entries == [
        Entry("model", "gpt-5"),
        Entry("call", "old new", "apply_patch", ("old", "new")),
        Entry("result", "", "apply_patch"),
        Entry("text", "the answer"),
    ]


def test_a_run_waits_while_a_person_has_its_thread_open():
    reader = CodexReader(None, "main")
    reader.read_line(json.dumps(event("pactive/refused", message="has an active writer")).encode())

    assert isinstance(reader.last_receipt(Finished(0)), NotSent)
    assert reader.conversation == "main"


def binding(*args, **env):
    return Binding("codex", StoredCommand(("codex", *args), "/", {"HOME": "/home/a", **env}))


@pytest.mark.parametrize(
    "args", ["-c {}=x", "-c{}=x", "-c={}=x", "--config {}=x", "--enable a --config={}=x"]
)
def test_arguments_that_conflict_are_found_in_each_spelling(args):
    def conflict(key, **settings):
        return CodexTarget().conflict(binding(*args.format(key).split()), RunSettings(**settings))

    assert "--model" in conflict("model", model="m")
    assert "--access" in conflict("sandbox_mode", access="write")
    assert "--access" in conflict("permissions.mine.extends", access="read")
    assert not conflict("model", access="read")
    assert not conflict("model_reasoning_effort", model="m")


@pytest.mark.parametrize("args", ["--yolo", "-s read-only", "--model=m", "-c", "exec"])
def test_arguments_that_the_app_server_lacks_are_refused_at_once(args):
    with pytest.raises(InvalidValue, match="codex cannot take"):
        CodexTarget().command(args.split())


def test_a_login_is_its_home_its_key_and_its_provider():
    same = binding(), binding("-c", "model=m", CODEX_HOME="/home/a/.codex")
    others = binding(CODEX_HOME="/b"), binding(OPENAI_API_KEY="k"), binding("-cmodel_provider=p")

    assert len({tuple(CodexTarget().credentials(each)) for each in (*same, *others)}) == 4


def test_the_commands_know_it_as_headless_only(cli):
    (fake := cli.folder / "codex").write_text("#!/bin/sh\necho codex-cli 1.2\n")
    fake.chmod(0o755)
    doctor = cli("doctor", code=None, env={"PACTIVE_CODEX_BIN": str(fake)})

    assert "headless only" in doctor.stdout
    assert "codex" in cli("--help").stdout.partition("Headless only")[2]
    for args in (["codex"], ["install", "codex"]):
        assert "bind default --host codex" in cli(*args, code=2).stderr


def test_a_call_takes_back_the_answer_and_the_end_of_an_earlier_one_does_not():
    said, (begins, ends) = item("agentMessage", text="said"), item("commandExecution")
    refused = event("rawResponseItem/completed", item={"type": "function_call", "call_id": "2"})

    assert receipt(*said, begins, ends, ended()).reason == "empty"
    assert receipt(*said, refused, ended()).reason == "empty"
    assert receipt(begins, *said, ends, ended()).text == "said"


@pytest.mark.parametrize(
    ("cause", "reason"),
    [
        ("stream closed before response.completed", "offline"),
        ("error sending request", "offline"),
        ("idle timeout waiting for SSE", "offline"),
        ("An error occurred while processing your request.", "overloaded"),
        ("The tool's schema is invalid", "model-error"),
    ],
)
def test_a_stream_that_breaks_until_codex_gives_up_makes_the_run_wait(cause, reason):
    message = f"stream disconnected before completion: {cause}"

    assert read(retry(None, message)).limit is None
    assert receipt(ended("failed", {"message": message})).reason == reason


def test_an_answer_in_several_messages_is_whole():
    def said(text, phase="final_answer"):
        return item("agentMessage", text=text, phase=phase)

    parts = *said("a remark", "commentary"), *said("one"), *item("reasoning"), *said("two")

    assert receipt(*parts, ended()).text == "one\n\ntwo"
    assert receipt(*said("one", None), *said("two", None), ended()).text == "one\n\ntwo"
    assert receipt(*parts, *item("hookPrompt"), *said("anew"), ended()).text == "anew"
    assert receipt(*parts, *item("commandExecution"), *said("anew"), ended()).text == "anew"
