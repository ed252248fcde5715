"""A real DSH behind its web API, used as a browser would use it."""

import json
import re
import subprocess
import urllib.request
import uuid
from contextlib import suppress

import psutil

from support.drivers.terminal import children_with, wait_until_ended
from support.ledger import PATIENCE, events, wait_for


class Web:
    def __init__(self, argv, folder, env):
        self._folder = folder
        self._log = folder / f"dsh-{uuid.uuid4().hex[:8]}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*argv, "--no-open", "--port", "0"],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._browser = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def connect(self):
        def printed():
            assert self.process.poll() is None, self.output
            return re.search(r"(http://127\.0\.0\.1:\d+)\S*(?=\s)", self.output)

        link = wait_for(printed)
        self._url = link[1]
        self._browser.open(link[0], timeout=PATIENCE).close()
        return self

    def call(self, method, **args):
        body = {"type": "client-request", "rpcId": str(uuid.uuid4()), "method": method}
        request = urllib.request.Request(
            f"{self._url}/api/{method}",
            json.dumps({**body, "payload": {"args": args}}).encode(),
            {"Content-Type": "application/json"},
        )
        with self._browser.open(request, timeout=PATIENCE) as response:
            result = json.load(response)["result"]
        assert result["ok"], result
        return result.get("value")

    def open(self, folder="project"):
        """A new session in the folder of that name under the test's own."""
        (cwd := self._folder / folder).mkdir(exist_ok=True)
        return self.call("session/create", request={"cwd": str(cwd)})["sessionId"]

    def prompt(self, session, text, mode="queue"):
        """`queue` waits for the running turn, and `steer` joins it."""
        content = [{"type": "text", "text": text}]
        request = {"requestId": str(uuid.uuid4()), "mode": mode, "content": content}
        self.call("session/prompt", request={"sessionId": session, **request})

    def cancel(self, session):
        self.call("session/cancel", request={"sessionId": session})

    def command(self, session, line):
        done = self.call("commands/execute", agentId=session, line=line, submittedAttachments=[])
        return done["result"]

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def bridges(self):
        return children_with(self.process.pid, "bridge")

    def kill(self):
        """`kill -9` of DSH alone. Its children have to go by themselves."""
        children = self.children()
        self.process.kill()
        self.process.wait()
        wait_until_ended(children)

    def close(self):
        if self.process.poll() is None:
            children = self.children()
            self.process.kill()
            self.process.wait()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            wait_until_ended(children)


def with_plugin(folder, source):
    """The command that starts DSH with a test's own plugin beside pactive's."""
    (folder / "extra.mjs").write_text(source)
    rows = [{"insert": [{"id": "extra", "name": "./extra.mjs"}]}]
    (folder / "extra.json").write_text(json.dumps(rows))
    return "pactive", "dsh", "--patch", str(folder / "extra.json")


def outcome(p, task):
    """The task's one run, once it has closed."""
    [run] = wait_for(lambda: [r for r in p.runs.list(task=task.id) if r.status])
    return run


def converse(web, root, session, text):
    """A person's prompt, until the ledger shows that its turn has ended."""
    known = len(events(root))

    def ended():
        own = [e["type"] for e in events(root)[known:] if e.get("sessionId") == session]
        return "prompted" in own and "settled" in own[own.index("prompted") :]

    web.prompt(session, text)
    wait_for(ended)


def steps(root, run):
    return [event["type"] for event in events(root) if event.get("runId") == run.id]
