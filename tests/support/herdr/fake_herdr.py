"""A stand-in for herdr 0.9. Its state is a file beside the socket.

With `tmux` in that file, each pane is a real terminal. `faults` there bends a command's reply.
"""

import fcntl
import json
import os
import re
from contextlib import contextmanager

from support.herdr.fake_panes import SCREEN, Panes

KINDS = "pi claude codex gemini cursor devin agy cline omp mastracode opencode copilot kimi kiro"
KINDS += " droid amp grok hermes kilo qodercli qwen maki muse"
PLACE = ("--cwd", "--label", "--env")
SWITCHES = ("--no-focus", "--wait", "--json")


class Refusal(Exception):
    """An error code of herdr's."""


class Usage(Exception):
    pass


def socket_path(env):
    config = f"{env.get('XDG_CONFIG_HOME') or env['HOME'] + '/.config'}/herdr"
    session = f"/sessions/{env['HERDR_SESSION']}" if env.get("HERDR_SESSION") else ""
    return env.get("HERDR_SOCKET_PATH") or f"{config}{session}/herdr.sock"


@contextmanager
def stored(socket):
    with open(f"{socket}.json", "r+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        state = json.load(file)
        try:
            yield state
        finally:
            file.seek(0)
            file.write(json.dumps(state))
            file.truncate()


def parse(words, *allowed):
    options, words = {}, list(words)
    while words:
        if (flag := words.pop(0)) not in allowed or not (flag in SWITCHES or words):
            raise Usage(f"unexpected argument {flag}")
        options.setdefault(flag, []).append(flag in SWITCHES or words.pop(0))
    return {
        flag: each if flag in ("--env", "--until") else each[-1] for flag, each in options.items()
    }


class Commands:
    """Each method is a command, and returns its result."""

    def __init__(self, panes):
        self.panes = panes

    def workspace_create(self, *words):
        pane = self.panes.make(parse(words, *PLACE, "--no-focus"))
        workspace = self._tab(pane) | {"tab_count": 1, "active_tab_id": pane["tab_id"]}
        del workspace["tab_id"]
        return self._created("workspace_created", pane) | {"workspace": workspace}

    def tab_create(self, *words):
        options = parse(words, *PLACE, "--no-focus", "--workspace")
        beside = self.panes.find("workspace_id", options.get("--workspace"), "workspace_not_found")
        return self._created("tab_created", self.panes.make(options, beside["workspace_id"]))

    def tab_focus(self, tab_id):
        pane = self.panes.focus(self.panes.find("tab_id", tab_id, "tab_not_found"))
        return {"type": "tab_info", "tab": self._tab(pane)}

    def tab_rename(self, tab_id, label):
        first = self.panes.find("tab_id", tab_id, "tab_not_found")
        for pane in self._in_tab(tab_id):
            pane["tab_label"] = label
        return {"type": "tab_info", "tab": self._tab(first)}

    def pane_split(self, pane_id, *words):
        options = parse(words, "--direction", "--cwd", "--env", "--no-focus")
        if options.get("--direction") not in ("right", "down"):
            raise Usage("--direction is right or down")
        beside = self._pane(pane_id)
        pane = self.panes.make(options, beside["workspace_id"], beside["tab_id"])
        start, side = ("x", "width") if options["--direction"] == "right" else ("y", "height")
        old, half = beside["rect"], beside["rect"][side] // 2
        old[side] -= half
        pane["rect"] = old | {start: old[start] + old[side], side: half}
        pane["tab_label"] = beside["tab_label"]
        return {"type": "pane_info", "pane": _shown(pane)}

    def pane_layout(self, *words):
        pane = self._pane(parse(words, "--pane")["--pane"])
        keys = ("pane_id", "focused", "rect")
        panes = [{key: each[key] for key in keys} for each in self._in_tab(pane["tab_id"])]
        layout = {key: pane[key] for key in ("workspace_id", "tab_id")}
        layout |= {"zoomed": False, "area": SCREEN, "focused_pane_id": panes[0]["pane_id"]}
        return {"type": "pane_layout", "layout": layout | {"panes": panes, "splits": []}}

    def pane_list(self):
        return {"type": "pane_list", "panes": [_shown(pane) for pane in self.panes.all]}

    def pane_process_info(self, *words):
        pane = self._pane(parse(words, "--pane")["--pane"])
        info = {"pane_id": pane["pane_id"], "shell_pid": pane["shell"]["pid"]}
        if front := pane["front"]:
            info |= {"foreground_process_group_id": front["pid"], "foreground_processes": [front]}
        return {"type": "pane_process_info", "process_info": info}

    def pane_run(self, pane_id, *words):
        self.panes.run(self._pane(pane_id), " ".join(words))

    def pane_close(self, pane_id):
        self.panes.close(self._pane(pane_id))
        return {"type": "ok"}

    def agent_start(self, name, *words):
        split = words.index("--") if "--" in words else len(words)
        options = parse(words[:split], "--kind", "--pane", "--timeout")
        if options.get("--kind") not in KINDS.split():
            raise Usage("unknown kind")
        argv = [options["--kind"], *words[split + 1 :]]
        pane = self.panes.find("pane_id", options["--pane"], "agent_pane_not_found")
        _refuse(
            invalid_agent_name=not re.fullmatch("[a-z][a-z0-9_-]{0,31}", name),
            invalid_agent_argument=re.search("[\0-\x1f\x7f]", "".join(argv)),
            invalid_agent_timeout=not 3000 < int(options.get("--timeout", 30000)) <= 300000,
            agent_name_taken=any(each.get("name") == name for each in self.panes.all),
            agent_pane_busy=pane["front"] != pane["shell"],
        )
        self.panes.start(pane, name, argv)
        return {"type": "agent_started", "agent": _shown(pane, agent=True), "argv": argv}

    def agent_list(self):
        agents = [_shown(pane, agent=True) for pane in self.panes.all if pane.get("agent")]
        return {"type": "agent_list", "agents": agents}

    def agent_get(self, target):
        return {"type": "agent_info", "agent": _shown(self._agent(target), agent=True)}

    def agent_focus(self, target):
        self.panes.focus(self._agent(target))
        return self.agent_get(target)

    def agent_prompt(self, target, text, *words):
        options = parse(words, "--wait", "--until", "--timeout")
        if options and "--wait" not in options:
            raise Usage("--until and --timeout need --wait")
        pane = self._agent(target)
        _refuse(
            empty_agent_prompt=not text,
            agent_blocked=pane["agent_status"] == "blocked",
            agent_not_ready=pane.get("launch_pending"),
        )
        self.panes.type(pane, text)
        self.panes.set_status(pane, self.panes.fault.get("status", "working"))
        if options and "working" not in options.get("--until", ()):
            self.panes.set_status(pane, "done")
        reply = {"type": "agent_prompted", "agent": _shown(pane, agent=True)}
        self.panes.set_status(pane, self.panes.fault.get("then", pane["agent_status"]))
        return reply

    def _pane(self, pane_id):
        return self.panes.find("pane_id", pane_id, "pane_not_found")

    def _agent(self, target):
        pane = self.panes.find("pane_id" if ":" in target else "name", target, "agent_not_found")
        _refuse(agent_not_found=not pane.get("agent"))
        return pane

    def _in_tab(self, tab_id):
        return [pane for pane in self.panes.all if pane["tab_id"] == tab_id]

    def _tab(self, pane):
        shared = {key: pane[key] for key in ("tab_id", "workspace_id", "focused", "agent_status")}
        return shared | {"number": 1, "label": pane["tab_label"], "pane_count": 1}

    def _created(self, type, pane):
        return {"type": type, "tab": self._tab(pane), "root_pane": _shown(pane)}


def _refuse(**codes):
    if code := next((code for code, applies in codes.items() if applies), None):
        raise Refusal(code)


def _shown(pane, agent=False):
    keys = ["pane_id", "terminal_id", "workspace_id", "tab_id", "focused", "agent_status"]
    keys += ["agent", "cwd", *(("name", "state_change_seq", "launch_pending") if agent else ())]
    return {key: pane[key] for key in keys if key in pane} | {"revision": 0}


def _status(state, socket):
    running = state.get("running", False)
    facts = {"version": state.get("version"), "protocol": state.get("protocol")}
    facts["compatible"] = facts["protocol"] == 22
    status = {"status": "running" if running else "not_running", "running": running}
    return status | (facts if running else dict.fromkeys(facts)) | {"socket": socket}


def _serve(state, argv, fault):
    """A fault is instead of the command, or comes after it if it says `done`."""
    command = getattr(
        Commands(Panes(state, Refusal, fault)), "_".join(argv[:2]).replace("-", "_"), None
    )
    if command is None:
        raise Usage("unknown command")
    _refuse(server_not_running=not state["running"], protocol_mismatch=state["protocol"] != 22)
    result = command(*argv[2:]) if not fault or fault.get("done") else None
    if "code" in fault:
        raise Refusal(fault["code"])
    return result


def _reply(argv, socket):
    """The exit code, what is printed, and the fault that applied."""
    if not os.path.exists(f"{socket}.json"):
        error = {"id": "cli", "error": {"code": "server_not_running", "message": socket}}
        return (0, _status({}, socket), {}) if argv[0] == "status" else (1, error, {})
    with stored(socket) as state:
        fault = state["faults"].get(" ".join(argv[:2]), {})
        if fault.get("once"):
            del state["faults"][" ".join(argv[:2])]
        if argv == ["status", "server", "--json"]:
            return 0, _status(state, socket), fault
        try:
            result = _serve(state, argv, fault)
        except Refusal as code:
            return 1, {"id": "cli", "error": {"code": str(code), "message": "refused"}}, fault
        except Usage as error:
            return 2, f"error: {error}", fault
        return 0, result and {"id": "cli", "result": result}, fault


def note(file, value):
    with open(file, "ab", buffering=0) as log:
        log.write(f"{json.dumps(value)}\n".encode())


def answer(logs, argv, env):
    """The command's exit code, what it prints, and the fault that applied."""
    code, reply, fault = _reply(argv, socket_path(env))
    if "text" in fault:
        code, reply = fault["exit"], fault["text"]
    if isinstance(reply, dict) and argv[0] != "status":  # The schema has no shape for `status`.
        note(logs / "replies", reply)
    return code, json.dumps(reply) if isinstance(reply, dict) else reply, fault
