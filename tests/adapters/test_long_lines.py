"""Events of many megabytes, which are read in little memory unless they hold the answer."""

import json
import tracemalloc

import pytest

from pactive_adapters.long_lines import GAP, shortened

TEXT = 'a "quoted" 部署 😀 back\\slash\\\n'


def shorten(tmp_path, event):
    (path := tmp_path / "line").write_text(json.dumps(event, ensure_ascii=False))
    with path.open("rb") as line:
        return shortened(line)


@pytest.mark.parametrize("shift", range(4))
def test_a_long_string_keeps_its_start_and_end_wherever_a_chunk_ends(tmp_path, shift):
    text = "first " + "x" * shift + '\\" ' + '\\"' * 200_000 + TEXT * 30_000 + " last"
    event = {"text": text, "again": text, "id": 'a"b', "usage": [1, {"input": 2}]}

    short = json.loads(shorten(tmp_path, event))

    first, last = short["text"].split(GAP)
    assert (text.startswith(first), text.endswith(last)) == (True, True)
    assert (first[:5], last[-4:]) == ("first", "last")
    assert (short["id"], short["usage"]) == (event["id"], event["usage"])


def test_many_texts_are_cut_and_a_line_of_nothing_but_structure_is_passed_over(tmp_path):
    short = shorten(tmp_path, {"parts": [TEXT * 100] * 2000, "stop": "done"})

    assert (len(short) < 2**20, json.loads(short)["stop"]) == (True, "done")
    assert shorten(tmp_path, [{}] * 10**6) == b""


def pi(output, answer):
    def message(role, text, **more):
        content = [{"type": "text", "text": text}]
        return {"type": "message_end", "message": {"role": role, "content": content, **more}}

    yield message("user", "x")
    yield message("toolResult", output, usage={"input": 7})
    yield message("assistant", answer, stopReason="stop")
    yield {"type": "agent_settled"}


def claude(output, answer):
    yield {"type": "user", "message": {"content": [{"type": "tool_result", "content": output}]}}
    usage = {"m": {"inputTokens": 7}}
    yield {"type": "result", "is_error": False, "result": answer, "modelUsage": usage}


def codex(output, answer):
    def event(method, **params):
        return {"method": method, "params": {"threadId": "t", **params}}

    opened = {"thread": {"id": "t"}, "model": "m", "sandbox": {"type": "dangerFullAccess"}}
    yield from ({"id": 1, "result": {"codexHome": "/"}}, {"id": 2, "result": opened})
    yield from ({"id": 3, "result": {}}, event("turn/started", turn={"id": "1"}))
    yield event("item/completed", item={"type": "commandExecution", "aggregatedOutput": output})
    yield event("rawResponse/completed", usage={"inputTokens": 7})
    yield event("item/completed", item={"type": "agentMessage", "text": answer})
    yield event("turn/completed", turn={"id": "1", "status": "completed"})


# The client's requests are answered one by one, and it passes on the rest as it comes.
_SERVES = "for n in 1 2 3; do read x; [ $n = 2 ] && read x; sed -n ${n}p events; done; tail -n +4"


@pytest.fixture(params=[pi, claude, codex])
def turn(request, p, tmp_path, monkeypatch):
    host = request.param.__name__
    script = _SERVES if host == "codex" else "cat >/dev/null; cat"
    (program := tmp_path / host).write_text(f"#!/bin/sh\n{script} events\n")
    program.chmod(0o755)
    monkeypatch.setenv(f"PACTIVE_{host.upper()}_BIN", str(program))
    p.assistants.bind("default", host=host, cwd=tmp_path, confirm=True)

    def prepare(output, answer):
        lines = (f"{json.dumps(event)}\n" for event in request.param(output, answer))
        (tmp_path / "events").write_text("".join(lines))
        return lambda: p.tasks.run(p.tasks.schedule("x", "1h").id)

    return prepare


def test_a_long_answer_is_whole(p, turn):
    answer = (TEXT * 40_000).strip()

    run = turn("output", answer)()

    assert (run.status, p.runs.get(run.id).answer == answer) == ("ok", True)


@pytest.mark.slow
def test_a_long_output_is_not_held_in_memory(turn):
    turn("The first turn loads the modules.", "done")()
    run_it = turn("a line of output\n" * 2_000_000, "done")

    tracemalloc.start()
    run = run_it()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (run.status, run.answer, run.usage.total_tokens) == ("ok", "done", 7)
    assert peak < 10 * 2**20
