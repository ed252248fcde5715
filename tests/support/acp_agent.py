"""A stand-in ACP agent. Its arguments are what it offers, and a prompt's last line what it does.

It keeps all that it is sent in `heard`, and its process id in `pids`.
"""

import atexit
import json
import os
import signal
import sys

OFFERS = sys.argv[1:]
MODELS = {
    "id": "llm",
    "name": "Model",
    "category": "model",
    "type": "select",
    "currentValue": "large",
    "options": [{"value": name, "name": name} for name in ("large", "small")],
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def hear():
    line = sys.stdin.readline() or sys.exit()
    with open("heard", "a") as file:
        file.write(line)
    return json.loads(line)


def update(session, kind, **fields):
    change = {"sessionUpdate": kind, **fields}
    send(method="session/update", params={"sessionId": session, "update": change})


def say(session, text, kind="agent_message_chunk"):
    update(session, kind, content={"type": "text", "text": text})


def ask(session, kinds):
    say(session, "Let me see.")
    update(session, "tool_call", toolCallId="c1", title="rm build")
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
    params = {"sessionId": session, "toolCall": {"toolCallId": "c1"}, "options": options}
    send(id=0, method="session/request_permission", params=params)
    outcome = hear()["result"]["outcome"]
    say(session, outcome.get("optionId", outcome["outcome"]))


def report(session, name):
    """Sends the updates in that file, if there is one. Returns what it has for the result."""
    if not os.path.exists(name):
        return {}
    with open(name) as file:
        script = json.load(file)
    for change in script.get("updates", []):
        send(method="session/update", params={"sessionId": session, "update": change})
    return script.get("result", {})


def turn(session, verb, *words):
    more = report(session, "in-turn.json")
    say(session, "Hmm.", "agent_thought_chunk")
    if verb == "die":
        sys.exit("out of memory")
    if verb == "linger":
        atexit.register(signal.pause)
    if verb == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.pause()
    if verb == "retry":
        say(session, "Begun.")
        retry = '[Retry 1/10] {"error":{"code":429}}. Retrying in 300s...'
        say(session, retry, "agent_thought_chunk")
        signal.pause()
    if verb == "ask":
        ask(session, words)
    elif verb == "cut":
        say(session, "Deployed \ud83d")
        say(session, "\ude80 \ud83d")
    else:
        if verb == "babble":
            sys.stdout.buffer.write(b'Loading...\n\xff\xfe\n42\n["a"]\n{"id": [1]}\n')
            say("a-sub-agent", "Not the answer.")
        say(session, "All ")
        say(session, "done")
    return {"stopReason": words[0] if verb == "stop" else "end_turn", **more}


def result_of(method, params):
    if method == "initialize":
        can = {"loadSession": "load" in OFFERS}
        can["sessionCapabilities"] = {"resume": {}} if "resume" in OFFERS else {}
        return {"protocolVersion": 99 if "future" in OFFERS else 1, "agentCapabilities": can}
    if method == "session/new":
        choices = [MODELS] if "models" in OFFERS else []
        return {"sessionId": f"s-{os.getpid()}", "configOptions": choices}
    if method == "session/set_config_option":
        return {"configOptions": [MODELS | {"currentValue": params["value"]}]}
    if method == "session/prompt":
        return turn(params["sessionId"], *params["prompt"][0]["text"].splitlines()[-1].split())
    report(params.get("sessionId"), "on-opening.json")
    if method == "session/load":
        for _ in range(50):
            say(params["sessionId"], "An old question.", "user_message_chunk")
            say(params["sessionId"], "An old answer.")
    return {}


if __name__ == "__main__":
    with open("pids", "a") as pids:
        print(os.getpid(), file=pids)
    while request := hear():
        if request.get("method") == "session/load" and os.path.exists("forgotten"):
            send(id=request["id"], error={"code": -32002, "message": "no such session"})
        elif request.get("method") == "session/prompt" and os.path.exists("error"):
            with open("error") as file:
                send(id=request["id"], error={"code": -32603, "message": file.read()})
        elif "id" in request and "method" in request:
            send(id=request["id"], result=result_of(request["method"], request["params"]))
