"""The panes of the stand-in for herdr: records only, or real terminals under tmux."""

import os
import shlex
import subprocess
import time

SCREEN = {"x": 0, "y": 0, "width": 200, "height": 60}
_FIRST_PID = 1 << 22  # Past Linux's last, so that a made-up pid is no real process.


class Panes:
    def __init__(self, state, refusal=LookupError, fault=None):
        self.state = state
        self.all = state["panes"]
        self.fault = fault or {}
        self._refusal = refusal
        if state["tmux"]:
            for pane in list(self.all):
                self._look_at(pane)

    def find(self, key, value, code="not_found"):
        for pane in self.all:
            if pane.get(key) == value:
                return pane
        raise self._refusal(code)

    def make(self, options, workspace=None, tab=None):
        in_a_workspace, workspace = bool(workspace), workspace or f"w{self._next('w')}"
        shell = {"pid": self._new_pid(), "name": "bash", "argv": ["-bash"]}
        pane = {
            "pane_id": f"{workspace}:p{self._next(f'{workspace}:p')}",
            "terminal_id": f"term_{time.time_ns():x}",
            "workspace_id": workspace,
            "tab_id": tab or f"{workspace}:t{self._next(f'{workspace}:t')}",
            "tab_label": options.get("--label", "") if in_a_workspace else "1",
            "rect": dict(SCREEN),
            "focused": False,
            "agent_status": "unknown",
            "cwd": options.get("--cwd", "/"),
            "env": dict(pair.split("=", 1) for pair in options.get("--env", ())),
            "shell": shell,
            "front": shell,
        }
        self.all.append(pane)
        if self.state["tmux"]:
            variables = (word for pair in options.get("--env", ()) for word in ("-e", pair))
            where = ("-s", pane["terminal_id"], "-c", pane["cwd"], "-x", "200", "-y", "60")
            new = ("new-session", "-d", "-P", "-F", "#{pane_pid}", *where, *variables)
            pid = int(self.tmux("-f", "/dev/null", *new, "bash", "--norc"))
            pane["shell"] = pane["front"] = {"pid": pid, "name": "bash", "argv": ["bash", "--norc"]}
        return pane if "--no-focus" in options else self.focus(pane)

    def focus(self, pane):
        for each in self.all:
            each["focused"] = each is pane
        return pane

    def close(self, pane):
        self.all.remove(pane)
        if self.state["tmux"]:
            self.tmux("kill-session", "-t", pane["terminal_id"])

    def type(self, pane, text):
        self.state["typed"].append([pane["pane_id"], text])
        if self.state["tmux"]:
            self.tmux("send-keys", "-t", pane["terminal_id"], "-l", "--", text)
            self.tmux("send-keys", "-t", pane["terminal_id"], "Enter")

    def run(self, pane, text):
        """No check at all: the text goes to whatever is there."""
        self.type(pane, text)
        if self.fault.get("exits"):
            self.close(pane)
        elif not (self.state["tmux"] or self.fault.get("unread")):
            pane["front"] = {"pid": pane["shell"]["pid"], "name": "node", "argv": ["node"]}

    def start(self, pane, name, argv):
        if self.state["tmux"]:
            self.type(pane, shlex.join(argv))
            deadline = time.monotonic() + 100
            while self._look_at(pane)["pid"] == pane["shell"]["pid"]:
                if time.monotonic() > deadline:
                    raise self._refusal("timeout")
                time.sleep(0.01)
        else:
            pane["front"] = {"pid": self._new_pid(), "name": argv[0], "argv": argv}
        pane["agent"] = argv[0]
        if self.fault.get("code") != "timeout":  # A start that times out frees its name.
            pane["name"] = name
        self.set_status(pane, self.fault.get("status", "idle"))

    def set_status(self, pane, status):
        if status != pane["agent_status"] and (pane["agent_status"], status) != ("done", "idle"):
            pane["state_change_seq"] = self._next("seq")
        pane["agent_status"] = status

    def end_agent(self, pane):
        for key in ("agent", "name", "state_change_seq"):
            pane.pop(key, None)
        pane.update(front=pane["shell"], agent_status="unknown")

    def restart(self, resume):
        """Pane ids stay, and numbering goes on after the highest workspace that is left."""
        numbers = self.state["numbers"]
        numbers["w"] = max((int(pane["workspace_id"][1:]) for pane in self.all), default=0)
        for key in [key for key in numbers if ":" in key]:
            if int(key[1:].partition(":")[0]) > numbers["w"]:
                del numbers[key]
        numbers["seq"] = 0
        for pane in self.all:
            name, argv = pane.get("name"), pane["front"]["argv"]
            pane["shell"] = pane["shell"] | {"pid": self._new_pid()}
            self.end_agent(pane)
            pane.update(terminal_id=f"term_{time.time_ns():x}", env={})
            if resume and name:
                self.start(pane, name, argv[:1])

    def hand_off(self):
        """A new server takes over the processes, names and pane ids. The rest is made anew."""
        self.state["numbers"]["seq"] = 0
        for pane in self.all:
            pane["terminal_id"] = f"term_{time.time_ns():x}"
            if pane.get("agent"):
                pane.update(agent_status="idle", state_change_seq=0)

    def tmux(self, *args):
        argv = ["tmux", "-u", "-S", self.state["tmux"], *args]
        return subprocess.run(argv, env=self.state["env"], capture_output=True, text=True).stdout

    def _look_at(self, pane):
        try:
            status = _read(pane["shell"]["pid"], "stat").rpartition(")")[2].split()
        except OSError:
            status = ["Z"]
        if status[0] == "Z":
            self.all.remove(pane)
            return pane["front"]
        try:
            pid = int(status[5])
            name, argv = _read(pid, "comm").strip(), _read(pid, "cmdline").split("\0")[:-1]
        except OSError:
            return pane["front"]
        if pid == pane["shell"]["pid"]:
            self.end_agent(pane)
        if argv and not name.startswith("tmux"):
            pane["front"] = {"pid": pid, "name": name, "argv": argv}
        return pane["front"]

    def _new_pid(self):
        return _FIRST_PID + self._next("pid")

    def _next(self, counter):
        numbers = self.state["numbers"]
        numbers[counter] = numbers.get(counter, 0) + 1
        return numbers[counter]


def _read(pid, name):
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read())
