"""Which errors of a model's service are limits, and how Pi's and DSH's targets come to see them."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from pactive_adapters.dsh.reader import DshReader
from pactive_adapters.pi.reader import PiReader
from pactive_adapters.service_errors import ServiceError, windows_in
from pactive_core import WindowUsed
from pactive_core.adapter import Entry

NEW_YEAR = datetime(2099, 1, 1, tzinfo=UTC)
SECONDS = str(int(NEW_YEAR.timestamp()))
UNIFIED = "anthropic-ratelimit-unified"


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (ServiceError(status=429), "usage-limit"),
        (ServiceError("529 Overloaded"), "overloaded"),
        (ServiceError("OpenAI API error (401): bad key"), "login"),
        (ServiceError("Connection error."), "offline"),
        (ServiceError("You have hit your ChatGPT usage limit."), "usage-limit"),
        (ServiceError("failed", code="TRANSPORT"), "offline"),
        (ServiceError("no money", 400, "QUOTA"), "usage-limit"),
        (ServiceError("not this model", 403, "AUTH"), None),
        (ServiceError("400 the tool rate_limit is overloaded"), None),
        (ServiceError("rate limit", code="INVALID_REQUEST"), None),
        (ServiceError("429 Request too large for this model"), None),
        (ServiceError("it has 429 tokens"), None),
    ],
)
def test_only_what_a_wait_can_mend_is_a_limit(error, reason):
    limit = error.limit(has_worked=False)

    assert (limit and limit.reason) == reason


@pytest.mark.parametrize(
    ("headers", "reset"),
    [
        ({"retry-after": "Thu, 01 Jan 2099 00:00:00 GMT"}, NEW_YEAR),
        ({f"{UNIFIED}-status": "rejected", f"{UNIFIED}-reset": SECONDS}, NEW_YEAR),
        ({f"{UNIFIED}-status": "allowed", f"{UNIFIED}-reset": SECONDS}, None),
        ({"x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": SECONDS}, NEW_YEAR),
        *[({"retry-after": text}, None) for text in ("soon", "nan", "1e300")],
    ],
)
def test_the_reset_is_read_from_the_headers(headers, reset):
    assert ServiceError("", 429, headers=headers).limit(has_worked=False).resets_at == reset


def test_a_wait_in_pis_words_gives_the_reset():
    limit = ServiceError("usage limit. Try again in ~90 min.").limit(has_worked=False)

    assert timedelta(minutes=90) < limit.resets_at - datetime.now(UTC) < timedelta(minutes=91)


@pytest.mark.parametrize(
    ("status", "wait", "attempts", "gives_up"),
    [(429, "2", 1, False), (429, "60", 1, True), (529, "", 5, False), (529, "", 6, True)],
)
def test_a_host_may_retry_only_briefly(status, wait, attempts, gives_up):
    error = ServiceError("", status, headers={"retry-after": wait})

    assert error.outlasts_retries(attempts) == gives_up


def test_a_window_is_read_only_from_whole_and_sound_headers():
    headers = {
        f"{UNIFIED}-5h-utilization": "0.85",
        f"{UNIFIED}-5h-reset": SECONDS,
        f"{UNIFIED}-7d-utilization": "nan",
        f"{UNIFIED}-7d-reset": SECONDS,
        "x-codex-primary-used-percent": "3",
    }

    assert list(windows_in(headers)) == [WindowUsed("five_hour", 85, NEW_YEAR)]


def read(reader, *events):
    for event in events:
        reader.read_line(json.dumps(event).encode())
    return reader


def pi_message(role, *content, **more):
    return {"type": "message_end", "message": {"role": role, "content": content, **more}}


def text(words):
    return {"type": "text", "text": words}


PI_LIMIT = pi_message("assistant", stopReason="error", errorMessage="429 Slow down")
PI_SETTLED = {"type": "agent_settled"}
PI_WORK = (
    {"type": "message_start", "message": {"role": "assistant", "model": "m"}},
    pi_message(
        "assistant",
        text("429 rate limit"),
        {"type": "toolCall", "name": "write", "arguments": {"path": "a"}},
    ),
    pi_message("toolResult", text("429 rate limit"), toolName="write", isError=True),
)
DSH_WORK = (
    {"type": "pactive/model", "model": "m"},
    {"type": "text", "text": "429 rate limit"},
    {"type": "tool_call", "callId": "1", "tool": "write", "input": {"path": "a"}},
    {"type": "tool_result", "callId": "1", "status": "error", "result": "429 rate limit"},
)


def dsh_end(**reason):
    return {"type": "status", "phase": "turn_end", "reason": reason}, {"type": "final"}


@pytest.mark.parametrize("has_worked", [False, True])
def test_a_limit_says_whether_the_model_had_worked(has_worked):
    limit = dsh_end(kind="error", error={"code": "RATE_LIMIT"})

    pi = read(PiReader(None), *PI_WORK * has_worked, PI_LIMIT, PI_SETTLED)
    dsh = read(DshReader(None), *DSH_WORK * has_worked, *limit)

    assert pi.limit.has_worked == dsh.limit.has_worked == has_worked


def test_the_agents_words_and_a_tools_output_are_entries_and_never_a_limit():
    answer = pi_message("assistant", stopReason="stop")

    pi = read(PiReader(None), *PI_WORK, answer, PI_SETTLED)
    dsh = read(DshReader(None), *DSH_WORK, *dsh_end(kind="completed"))

    for reader in (pi, dsh):
        assert (reader.stop, reader.limit) == ("completed", None)
        assert reader.entries == [
            Entry("model", "m"),
            Entry("text", "429 rate limit"),
            Entry("call", '{"path":"a"}', "write", ("a",)),
            Entry("result", "429 rate limit", "write", failed=True),
        ]


def test_the_status_of_one_of_pis_requests_says_nothing_of_the_next():
    entry = {"customType": "pactive-response", "data": {"status": 429}}
    other = pi_message("assistant", stopReason="error", errorMessage="no such model")
    first = ({"type": "entry_appended", "entry": entry}, other)

    assert read(PiReader(None), *first, PI_SETTLED).limit.reason == "usage-limit"
    assert not read(PiReader(None), *first, {"type": "turn_start"}, other, PI_SETTLED).limit
