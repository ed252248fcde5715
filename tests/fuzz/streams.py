"""The events of a headless turn, among which plugins may print. The first line names the host."""

from fuzz.varying import as_lines, vary_story
from pactive_adapters.acp.usage import UsageReader
from pactive_adapters.codex.reader import CodexReader
from pactive_adapters.dsh.reader import DshReader
from pactive_adapters.hooks.headless.reader import ClaudeReader
from pactive_adapters.pi.reader import PiReader
from pactive_core import Answer
from pactive_core.adapter import Finished
from pactive_core.model.events.usage import checked_usage

WORDS = ["error", "aborted", "max_tokens", "429 rate limit", "completed", "user", "assistant"]
KEYS = ["error", "usage", "details", "data", "is_error", "parent_tool_use_id", "headers"]
READERS = {
    b"claude": (lambda: ClaudeReader(False), b'"result"'),
    b"pi": (lambda: PiReader(None), b'"agent_settled"'),
    b"dsh": (lambda: DshReader(None), b'"final"'),
    b"codex": (lambda: CodexReader(None, None), b'"turn/completed"'),
}
"""Each host's reader, and the event without which its turn has not ended."""


def _claude():
    tokens = {"input_tokens": 9, "output_tokens": 2, "cache_read_input_tokens": 1}
    call = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ls"}}
    window = {"status": "rejected", "rateLimitType": "day", "utilization": 1, "resetsAt": 2e9}
    delta = {"delta": {"stop_reason": "tool_use"}, "usage": tokens}
    total = {"m": {"inputTokens": 9, "outputTokens": 2, "costUSD": 0.5}}
    retry = {"attempt": 1, "retry_delay_ms": 20_000, "error_status": 429, "error": "rate_limit"}
    yield {"type": "system", "subtype": "init", "tools": ["Bash"]}
    yield {"type": "system", "subtype": "api_retry", **retry}
    yield {"type": "rate_limit_event", "rate_limit_info": window}
    yield {"type": "assistant", "message": {"id": "1", "usage": tokens, "content": [call]}}
    yield {"type": "stream_event", "event": delta}
    yield {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "c"}]}}
    yield {"type": "result", "is_error": False, "result": "Done", "modelUsage": total}


def _pi():
    usage = {"input": 9, "output": 2, "cacheRead": 1, "cost": {"total": 0.5}}
    response = {"status": 429, "headers": {"retry-after": "5"}}
    reply = {"role": "assistant", "content": [{"type": "text", "text": "Done"}], "usage": usage}
    steer = {"role": "custom", "customType": "pactive-steer", "details": {"id": "r-1"}}
    yield {"type": "message_end", "message": {"role": "user", "content": "Go"}}
    yield {"type": "entry_appended", "entry": {"customType": "pactive-response", "data": response}}
    yield {"type": "message_end", "message": steer}
    yield {"type": "message_update", "usage": usage}
    yield {"type": "message_end", "message": reply | {"stopReason": "stop"}}
    yield {"type": "agent_settled"}


def _dsh():
    error = {"message": "busy", "code": "BUSY", "providerRetryAfterMs": 5}
    yield {"type": "status", "phase": "turn_start"}
    yield {"type": "tool_call", "callId": "c", "tool": "write", "input": {"path": "a"}}
    yield {"type": "tool_result", "callId": "c", "status": "error", "result": "no"}
    yield {"type": "pactive/usage", "usage": {"inputTokens": 9, "outputTokens": 2}}
    yield {"type": "text", "text": "Done"}
    yield {"type": "status", "phase": "turn_end", "reason": {"kind": "completed", "error": error}}
    yield {"type": "final", "text": "Done"}


def _codex():
    tokens = {"inputTokens": 9, "cachedInputTokens": 1, "outputTokens": 2}
    window = {"usedPercent": 100, "resetsAt": 2e9}
    error = {"message": "no", "codexErrorInfo": {"failed": {"httpStatusCode": 429}}}
    call = {"type": "function_call", "call_id": "c", "name": "exec_command", "arguments": "{}"}
    for method, params in (
        ("pactive/opened", {"model": "gpt-5", "sandbox": {"type": "readOnly"}}),
        ("turn/started", {"turn": {"id": "1"}}),
        ("account/rateLimits/updated", {"rateLimits": {"primary": window}}),
        ("pactive/reset", {"minute": 2e9}),
        ("error", {"error": error, "willRetry": True}),
        ("rawResponseItem/completed", {"item": call}),
        ("rawResponse/completed", {"usage": tokens}),
        ("thread/tokenUsage", {"turnId": "1", "tokenUsage": {"total": tokens, "last": tokens}}),
        ("item/completed", {"item": {"type": "agentMessage", "text": "Done"}}),
        ("turn/completed", {"turn": {"id": "1", "status": "completed"}}),
    ):
        yield {"method": method, "params": {"threadId": "t", **params}}


def _acp():
    tokens = {"inputTokens": 9, "outputTokens": 2, "totalTokens": 14, "cachedReadTokens": 1}
    total = {"cumulativeUsage": tokens, "cost": {"amount": 0.5, "currency": "USD"}}
    for update in ({"_meta": {"usage": tokens}}, total, total):
        yield {"params": {"sessionId": "s", "update": update}}
    yield {"result": {"usage": tokens, "model": "gpt-5"}}


def seeds():
    stories = _claude, _pi, _dsh, _codex, _acp
    return [f"{story.__name__[1:]}\n".encode() + as_lines(story()) for story in stories]


def vary(data, random):
    return vary_story(data, random, WORDS, KEYS)


def check(data, folder):
    """An exception, or usage that the ledger refuses, would cost the run its answer."""
    host, *lines = data.split(b"\n")
    if host not in READERS:
        reader = UsageReader(None)
        reader.start_turn("s", None, is_new=True)
        for line in lines:
            reader.read(line)
        checked_usage(reader.meter().usage(estimate=True))
        return
    make, end = READERS[host]
    reader = make()
    for line in lines:
        reader.read_line(line)
    last = reader.last_receipt(Finished(0))
    checked_usage(last.usage)
    assert last.usage or not reader.meter.usage(), "tokens were not counted"
    if isinstance(last, Answer):
        assert reader.arrived, "an answer has no receipt"
        assert end in data, "an answer is of a turn that did not end"
