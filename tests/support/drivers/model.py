"""A scripted model on loopback, which speaks OpenAI's two formats and Anthropic's messages."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from support.drivers import responses

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


@dataclass
class Step:
    """One reply. It is held back until its `gate`, if it has one, is set."""

    text: str = ""
    tool: str | None = None
    arguments: dict = field(default_factory=dict)
    status: int = 200
    cut_off: bool = False
    gate: threading.Event | None = None
    thinking: str = ""
    """Reasoning before the text. In Anthropic's format it is a block of its own."""
    stalls: bool = False
    """For Anthropic's format: it stops after its first words, with only its input counted."""
    headers: dict = field(default_factory=dict)
    fault: dict = field(default_factory=dict)
    """More fields of an error, such as its `type`."""


def say(text, **more):
    return Step(text, **more)


def call(tool, /, **arguments):
    return Step(tool=tool, arguments=arguments)


def error(status=400, text="scripted failure", **more):
    return Step(text, status=status, **more)


@dataclass
class Request:
    at: float
    marker: str | None
    prompt: str
    """The last user message that holds a marker."""
    results: list[str]
    """What tools have returned since that message."""
    texts: list[str]
    """Every user message."""
    tools: list[str]
    body: dict


class Model:
    """`on(marker, *steps)` scripts the turn for a prompt that holds the marker.

    A step may also be a function of the request. A turn goes on to its next step with each tool
    result, and says "done" when it has no more.
    """

    def __init__(self):
        self.requests = []
        self.billed = []
        """The tokens of each reply, which is what a provider would charge for."""
        self._scripts = {}
        self._closing = threading.Event()
        self._ids = count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def on(self, marker, *steps):
        self._scripts[marker] = steps

    def turns(self, marker):
        """The first request of each turn for that marker."""
        return [r for r in self.requests if r.marker == marker and r.tools and not r.results]

    def results(self, marker):
        """What the tools returned in the last turn for that marker."""
        return next((r.results for r in reversed(self.requests) if r.marker == marker), [])

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def step_for(self, body):
        request = self._read(body)
        self.requests.append(request)
        # A request without tools is the host's own, for a title or a summary.
        steps = self._scripts.get(request.marker if request.tools else "no tools", ())
        index = len(request.results) if request.tools else 0
        step = steps[index] if index < len(steps) else say("done")
        step = step(request) if callable(step) else step
        while step.gate and not step.gate.wait(0.05) and not self._closing.is_set():
            pass
        return step, f"call_{next(self._ids)}"

    def _read(self, body):
        tools = [tool.get("name") or tool["function"]["name"] for tool in body.get("tools", [])]
        request = Request(time.time(), None, "", [], [], tools, body)
        for kind, text in _parts(body["messages"]):
            if kind == "result":
                request.results.append(text)
                continue
            request.texts.append(text)
            if found := [marker for marker in list(self._scripts) if marker in text]:
                request.marker, request.prompt = max(found, key=text.rfind), text
                request.results = []
        return request


def _parts(messages):
    for message in messages:
        content = message.get("content") or ""
        if message["role"] == "tool":
            yield "result", _text(content)
        elif (message["role"] != "assistant" and message is not messages[0]) or message[
            "role"
        ] == "user":
            for part in [content] if isinstance(content, str) else content:
                if isinstance(part, dict) and part["type"] == "tool_result":
                    yield "result", _text(part.get("content", ""))
                else:
                    yield "text", _text(part)


def _text(content):
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    return content if isinstance(content, str) else content.get("text", "")


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if not path.endswith(("/chat/completions", "/messages", "/responses")):
            self._send(404, "application/json", "{}")
            return
        body = responses.as_chat(body) if path.endswith("/responses") else body
        step, call_id = self.server.model.step_for(body)
        if step.status != 200:
            fault = {
                "type": "error",
                "error": {"type": "invalid_request_error", "message": step.text, **step.fault},
            }
            self._send(step.status, "application/json", json.dumps(fault), step.headers)
            return
        speak = {"messages": _anthropic, "responses": _responses}.get(path.split("/")[-1], _openai)
        events = list(speak(step, call_id, body["model"]))
        self.server.model.billed.append(INPUT_TOKENS + (0 if step.stalls else OUTPUT_TOKENS))
        if step.stalls:
            self._stall("".join(events[:3]))
        else:
            self._send(200, "text/event-stream", "".join(events), step.headers)

    def _stall(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(text.encode())
        self.server.model._closing.wait()

    def _send(self, status, kind, text, headers=None):
        try:
            self.send_response(status)
            for name, value in {"Content-Type": kind, **(headers or {})}.items():
                self.send_header(name, str(value))
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())
        except OSError:
            pass  # The host gave the request up.


def _responses(step, call_id, model):
    return responses.speak(step, call_id, INPUT_TOKENS, OUTPUT_TOKENS)


def _openai(step, call_id, model):
    def chunk(**fields):
        return f"data: {json.dumps({'id': call_id, 'model': model, **fields})}\n\n"

    delta = {"role": "assistant", "content": step.text}
    if step.thinking:
        yield chunk(choices=[{"index": 0, "delta": {"reasoning_content": step.thinking}}])
    if step.tool:
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        delta["tool_calls"] = [
            {"index": 0, "id": call_id, "type": "function", "function": function}
        ]
    finish = "tool_calls" if step.tool else "length" if step.cut_off else "stop"
    yield chunk(choices=[{"index": 0, "delta": delta}])
    yield chunk(choices=[{"index": 0, "delta": {}, "finish_reason": finish}])
    yield chunk(
        choices=[], usage={"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    )
    yield "data: [DONE]\n\n"


def _anthropic(step, call_id, model):
    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
    if step.tool:
        block = {"type": "tool_use", "id": call_id, "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    stop = "tool_use" if step.tool else "max_tokens" if step.cut_off else "end_turn"
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": model}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
    yield event("message_start", message={**message, "content": [], "usage": usage})
    thought = {"type": "thinking_delta", "thinking": step.thinking}
    blocks = [({"type": "thinking", "thinking": ""}, thought)] if step.thinking else []
    for index, (start, change) in enumerate([*blocks, (block, delta)]):
        yield event("content_block_start", index=index, content_block=start)
        yield event("content_block_delta", index=index, delta=change)
        yield event("content_block_stop", index=index)
    yield event(
        "message_delta", delta={"stop_reason": stop}, usage={"output_tokens": OUTPUT_TOKENS}
    )
    yield event("message_stop")
