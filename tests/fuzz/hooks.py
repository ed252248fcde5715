"""The events that a host gives to its hooks, one to a line."""

import json
import os
from unittest import mock

from fuzz.varying import as_lines, vary_lines
from pactive_adapters.hooks.events import reply_to
from pactive_adapters.hooks.variants import CLAUDE, TOOL_PREFIX
from pactive_core import InvalidValue, Pactive
from support.agents import lift_limits

NOTIFICATION = "<task-notification><event>[pactive r-0000000000]</event>"
WORDS = [
    *("SessionStart", "UserPromptSubmit", "Stop", "StopFailure", "SessionEnd", "fault"),
    *("PreToolUse", "PermissionRequest", "/pactive:status", "NO_REPLY", "other", NOTIFICATION),
    *("/pactive list", "/pactive cancel all", "compact"),
]
KEYS = ["prompt", "cwd", "error", "reason", "stop_hook_active", "last_assistant_message"]
KEYS += ["source"]
PROMPT = "the scheduled words"


def seeds():
    def event(name, **fields):
        return {"hook_event_name": name, "session_id": "chat", **fields}

    start = [event("SessionStart", cwd="/"), event("UserPromptSubmit", prompt="hello")]
    stop = event("Stop", last_assistant_message="hi", session_crons=[{"prompt": "tick"}])
    stories = [
        [stop, event("Stop", stop_hook_active=True, last_assistant_message="done")],
        [stop, event("StopFailure", error="rate_limit"), event("SessionEnd", reason="clear")],
        [stop, event("PermissionRequest", tool_name="Read", tool_input={"file_path": "a"})],
        [event("PreToolUse", tool_name=f"{TOOL_PREFIX}pactive_list"), stop, start[1], stop],
        [stop, *(event("UserPromptSubmit", prompt=p) for p in (NOTIFICATION, "/pactive:status"))],
    ]
    return [as_lines(start + story) for story in stories]


def vary(data, random):
    return vary_lines(data, random, WORDS, KEYS)


def check(data, folder):
    p = Pactive(folder / "state")
    lift_limits(p)
    p.tasks.schedule(PROMPT, "now")
    env = {
        "PACTIVE_STATE_DIR": p.state_dir,
        "CLAUDE_CODE_ENTRYPOINT": "cli",
        "CLAUDE_ENV_FILE": str(folder / "env"),
    }
    with mock.patch.dict(os.environ, env):
        replies = [_checked_reply(line) for line in data.splitlines()]
    sent = [reply for reply in replies if b"This is pactive" in reply and PROMPT.encode() in reply]
    assert len(sent) <= 1, "a run was sent twice"
    assert p.ledger.verify().ok


def _checked_reply(line):
    try:
        reply = reply_to(CLAUDE, os.getpid(), line, lambda reply: None)
    except InvalidValue:
        return b""
    event, said = json.loads(line.decode(errors="replace")), json.loads(reply or "{}")
    if said.get("decision") == "block" and event["hook_event_name"] != "Stop":
        prompt = event["prompt"]
        assert prompt.strip().startswith("/pactive") or "[pactive r-" in prompt, (
            "a person was blocked"
        )
    if "allow" in said.get("hookSpecificOutput", {}).values():
        assert event["tool_name"].startswith(TOOL_PREFIX)
    assert "decision" not in said.get("hookSpecificOutput", {}), "a foreign file may be read"
    return reply
