"""Apprise's own command line as the notify command, sending to a listener on loopback."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from support.ledger import events
from support.turns import bind_shell

APPRISE = str(Path(sys.executable).with_name("apprise"))
TOKEN = "tok3n-5f1c9a77e2"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, body["message"]))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *words):
        pass


@pytest.fixture
def listener():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status = [], 200
        (thread := threading.Thread(target=server.serve_forever, args=(0.01,))).start()
        yield server
        server.shutdown()
        thread.join()


def files_with_the_token(root):
    return [p for p in root.rglob("*") if p.is_file() and TOKEN.encode() in p.read_bytes()]


def test_an_answer_reaches_the_listener_once_that_is_up(live, cli, root, tmp_path, listener):
    url = f"json://127.0.0.1:{listener.server_port}/{TOKEN}"
    (tmp_path / "notify.env").write_text(f"APPRISE_URLS={url}\n")
    bind_shell(live, tmp_path, "echo 构建 is green")
    cli("notify", "set", "--command", f"{APPRISE} -vv", "--env-file", "notify.env", "--confirm")
    task = live.tasks.schedule("Report", "now")

    listener.status = 500
    live.tick()
    [failure] = events(root, "notifyFailed")
    assert "500" in failure["detail"]
    status = cli.json("status", code=1)
    assert (status["infrastructureHealthy"], status["reasons"][0]) == (False, "notify-failing")

    listener.status = 200
    live.notify.set([APPRISE], env_file=tmp_path / "notify.env", confirm=True)
    live.tick()
    post = f"/{TOKEN}", f"[pactive] default, task {task.id}:\n\n构建 is green"
    assert [(path, text.strip()) for path, text in listener.posts] == [post, post]
    assert cli.json("status")["infrastructureHealthy"]
    assert files_with_the_token(root) == []


def test_a_token_that_a_failing_command_quotes_is_not_recorded(live, root, tmp_path):
    (tmp_path / "notify.env").write_text(f"HOOK=json://127.0.0.1/send?key={TOKEN}\n")
    command = ["sh", "-c", 'echo "refused: ${HOOK##*/}" >&2; exit 1']
    live.notify.set(command, env_file=tmp_path / "notify.env", confirm=True)
    bind_shell(live, tmp_path, "echo green")
    live.tasks.schedule("Report", "now")

    live.tick()

    assert events(root, "notifyFailed")[0]["detail"] == "it exits 1: refused: send?key=[HOOK]"
    assert files_with_the_token(root) == []


def test_apprise_reads_each_url_in_the_manual_as_the_service_that_it_is_listed_for():
    page = (Path(__file__).parents[2] / "docs" / "supervision.md").read_text("utf-8")
    urls = re.findall(r"^\| \w+ \| `(\w+://.+?)`", page, re.M)
    parse = (
        "import apprise, sys\nfor u in sys.argv[1:]: print(type(apprise.Apprise.instantiate(u)))"
    )

    done = subprocess.run([sys.executable, "-c", parse, *urls], capture_output=True, text=True)

    services = re.findall(r"\.Notify(\w+)'>", done.stdout)
    assert services == ["DingTalk", "Feishu", "WeComBot", "Telegram", "Email"]
