"""Claude Code, set up so that no dialog waits, and driven in a terminal; and a stand-in."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from pactive_adapters.hooks.host import Claude
from pactive_adapters.hooks.variants import TOOL_PREFIX
from pactive_core.runtime.adapters.install import write_files
from support.drivers.model import call, say
from support.drivers.proxy import proxy_environment
from support.drivers.terminal import children_with, family_of
from support.hosts import KEY, wait_for_session
from support.ledger import events, wait_for


def claude_environment(home, model, *folders):
    (config := home / ".claude").mkdir()
    trusted = {str(folder): {"hasTrustDialogAccepted": True} for folder in folders}
    approved = {"approved": [KEY[-20:]]}
    state = {"hasCompletedOnboarding": True, "customApiKeyResponses": approved, "projects": trusted}
    (config / ".claude.json").write_text(json.dumps(state))
    return {
        **proxy_environment(),
        "CLAUDE_CONFIG_DIR": str(config),
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": model.url,
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }


def use(tool, prefix=TOOL_PREFIX, **arguments):
    """The two steps of a call, since the host defers an MCP tool until it is searched for."""
    return call("ToolSearch", query=f"select:{prefix}{tool}"), call(prefix + tool, **arguments)


def tool_results(model, marker):
    """Not those of the host's own request for a title, which has no tools."""
    return [r for r in model.requests if r.marker == marker and r.tools][-1].results


def history(root, run):
    """The run's events from its first hand-over on, but for its usage, which comes later."""
    steps = [event for event in events(root) if event.get("runId") == run.id]
    types = [step["type"] for step in steps if step.get("evidence") != "usage"]
    return types[types.index("claimed") :]


def run_of(p, task):
    return next(iter(p.runs.list(task=task.id)), None)


def closed_run(p, task):
    return wait_for(lambda: (run := run_of(p, task)) and run.state == "closed" and run)


class Conversation:
    """An interactive host that has opened its session."""

    def __init__(self, terminal, p, root, model):
        self.terminal, self._p, self._root, self._model = terminal, p, root, model
        wait_for_session(root, terminal.pid)
        self.process = psutil.Process(terminal.pid)
        terminal.wait_for("❯")

    def wait_for_monitor(self):
        wait_for(lambda: list(self._root.glob(f"carriers/session-pid-{self.process.pid}-*")))
        return self

    def family(self):
        return family_of(self.process)

    def monitors(self):
        return children_with(self.process.pid, "pactive_adapters.hooks.monitor")

    def status(self):
        """What the host says of itself."""
        file = Path(
            self.process.environ()["CLAUDE_CONFIG_DIR"], f"sessions/{self.process.pid}.json"
        )
        with suppress(FileNotFoundError, ValueError):
            return json.loads(file.read_text()).get("status")
        return None

    def interrupt(self):
        """An Esc that the host reads together with the next key would be that key with Alt."""
        wait_for(lambda: self.status() == "busy")
        self.terminal.press("Escape")
        wait_for(lambda: self.status() not in ("busy", None))

    def hands_off(self):
        """As if the last key had been pressed a minute ago."""
        device = f"/proc/{self.process.pid}/fd/0"  # psutil lists the terminals only once.
        written_at = os.stat(device).st_mtime
        os.utime(device, (written_at - 60, written_at))

    def until(self, condition):
        """The condition's value. Meanwhile, no key counts as recent."""
        try:
            return wait_for(lambda: self.hands_off() or condition())
        except AssertionError:
            last = "\n".join(map(str, events(self._root)[-12:]))
            raise AssertionError(f"it did not happen:\n{self.terminal.screen()}\n{last}") from None

    def ask(self, prompt):
        """Returns once the model has it."""
        before = len(self._model.turns(prompt))
        self.terminal.submit(prompt)
        wait_for(lambda: len(self._model.turns(prompt)) > before)

    def chat(self, prompt, *steps):
        """One whole turn of the person's."""
        self._model.on(prompt, *steps)
        before = len(events(self._root, "settled"))
        self.ask(prompt)
        wait_for(lambda: len(events(self._root, "settled")) > before)

    def command(self, line, reply):
        """Type a slash command, and wait for a reply that has this text. Returns the reply."""

        def shown():
            _, echo, below = self.terminal.screen().rpartition(f"\n❯ {line}")
            said = below.partition("──────")[0] if echo else ""
            return "⎿" in said and reply in said and said

        self.terminal.submit(line)
        return self.until(shown)

    def has_rung(self):
        """Whether the terminal's bell has ever rung."""
        return self.terminal._tmux("display-message", "-p", "#{window_bell_flag}").strip() == "1"

    def start(self, prompt, *steps):
        """A task for now, once the model has its prompt."""
        self._model.on(prompt, *steps)
        task = self._p.tasks.schedule(prompt, "now")
        self.until(lambda: self._model.turns(prompt))
        return task

    def outcome(self, task):
        return self.until(lambda: (run := run_of(self._p, task)) and run.state == "closed" and run)

    def assert_sent_once(self, *prompts):
        """Runs go oldest first, so a second sending would come before this later run."""
        later = f"later-run-{len(self._model.requests)}."
        assert self.outcome(self.start(later, say("still here"))).answer == "still here"
        assert [len(self._model.turns(prompt)) for prompt in prompts] == [1] * len(prompts)


class StandIn:
    """A process in the host's place, for which the plugin's own script is run."""

    def __init__(self, cli):
        self.config = cli.folder / "config"
        plugin = Claude().manifests()
        write_files({str(self.config / name): text for name, text in plugin.items()})
        self.script = self.config / "pactive.sh"
        # It has no terminal, or the keys of whoever runs the tests would count.
        self.process = subprocess.Popen(["sleep", "600"], start_new_session=True)
        self.env = cli.env | {
            "CLAUDE_CONFIG_DIR": str(self.config),
            "CLAUDE_CODE_ENTRYPOINT": "cli",
            "CLAUDE_PID": str(self.process.pid),
        }
        self._folder = cli.folder
        self._started = []

    def start(self, mode, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        argv = ["sh", self.script, mode, "1"]
        self._started.append(subprocess.Popen(argv, env=self.env | env, bufsize=0, **pipes))
        return self._started[-1]

    def event(self, name, **fields):
        about = {"hook_event_name": name, "session_id": "one", "cwd": str(self._folder)}
        return json.dumps(about | fields).encode()

    def reply_of(self, hook, stdin=b""):
        """Whatever happens, a hook exits 0 before the host's timeout, and shows no error."""
        stdout, stderr = hook.communicate(stdin, timeout=5)
        assert (hook.returncode, stderr) == (0, b"")
        return json.loads(stdout) if stdout else None

    def hook(self, name, env=None, **fields):
        return self.reply_of(self.start("hook", **(env or {})), self.event(name, **fields))

    def notify(self, line, **options):
        prompt = f"<task-notification>\n<event>{line}</event>\n</task-notification>"
        return self.hook("UserPromptSubmit", prompt=prompt, **options)

    def ask_for_mod(self, request, value, **env):
        """The mod's request. It takes its parent for the host, so that is the test's process."""
        argv, stdin = ["sh", self.script, "mod", request], json.dumps(value).encode()
        return json.loads(subprocess.check_output(argv, input=stdin, env=self.env | env))

    def show(self, status):
        (self.config / "sessions").mkdir(exist_ok=True)
        (file := self.config / "next").write_text(json.dumps({"status": status}))
        file.rename(self.config / "sessions" / f"{self.process.pid}.json")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        for started in self._started:
            with started:
                for each in (
                    family_of(psutil.Process(started.pid)) if started.poll() is None else []
                ):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
