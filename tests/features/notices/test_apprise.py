"""Apprise's own command line as the notify command, sending to a listener on loopback."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from pactive_core import Answer
from support.ledger import events
from support.notices import reply, tick_after
from support.turns import bind_shell

APPRISE = str(Path(sys.executable).with_name("apprise"))
TOKEN = "tok3n-5f1c9a77e2"
TELEGRAM, WECOM = f"tgram://123456789:{TOKEN}/42", f"wecombot://{TOKEN}"
REDIRECTED = """#!{python}
from apprise.cli import main
from apprise.plugins.telegram import NotifyTelegram
from apprise.plugins.wecombot import NotifyWeComBot

NotifyTelegram.notify_url = "{address}/telegram"
NotifyWeComBot.notify_url = "{address}/wecom?key={{key}}"
NotifyWeComBot.request_rate_per_sec = 0
main()
"""


class Handler(BaseHTTPRequestHandler):
    """Stands in for a webhook, and for Telegram and WeCom with their limits."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.status, {"ok": True, "errcode": 0}
        if self.path.startswith("/telegram"):
            text = body["text"]
            status = 400 if len(text) > 4096 else status
        elif self.path.startswith("/wecom"):
            text = body["text"]["content"]
            answer["errcode"] = 40058 if len(text.encode()) > 2048 else 0
        else:
            text = body["message"]
        if self.path == "/down" or len(self.server.posts) >= self.server.room:
            status = 500
        if status == 200 and not answer["errcode"]:
            self.server.posts.append((self.path, text))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *words):
        pass


@pytest.fixture
def listener():
    """Its `posts` are those that it took."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.room = [], 200, 100
        (thread := threading.Thread(target=server.serve_forever, args=(0.01,))).start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def recipe(p, tmp_path, listener, monkeypatch):
    """Follows the manual with these URLs, and an `apprise` whose services are the listener."""
    address = f"http://127.0.0.1:{listener.server_port}"
    (folder := tmp_path / "bin").mkdir()
    (folder / "apprise").write_text(REDIRECTED.format(python=sys.executable, address=address))
    (folder / "apprise").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def follow(urls):
        # As its proxy, the listener also keeps any other request on this machine.
        (tmp_path / "notify.env").write_text(f"APPRISE_URLS={urls}\nHTTPS_PROXY={address}\n")
        p.notify.set("apprise", env_file=tmp_path / "notify.env", confirm=True)

    return follow


def files_with_the_token(root):
    return [p for p in root.rglob("*") if p.is_file() and TOKEN.encode() in p.read_bytes()]


@pytest.mark.slow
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
    assert [(path, text.strip()) for path, text in listener.posts] == [post]
    assert cli.json("status")["infrastructureHealthy"]
    assert files_with_the_token(root) == []


def test_a_long_answer_arrives_whole_at_telegram_and_wecom(p, agent, root, listener, recipe):
    recipe(f"{TELEGRAM} {WECOM}")
    answer = "".join(f"构建 {number:06}\n" for number in range(600))
    reply(agent, [Answer(answer)])
    p.tasks.schedule("Report", "now")

    p.tick()

    for service in "/telegram", "/wecom":
        pieces = [text for path, text in listener.posts if path.startswith(service)]
        assert re.findall(r"\d{6}", "".join(pieces))[-600:] == re.findall(r"\d{6}", answer)
    assert (len(events(root, "notified")), files_with_the_token(root)) == (1, [])


def test_a_url_that_says_what_to_do_with_a_long_notice_is_obeyed(p, agent, listener, recipe):
    recipe(f"{WECOM}?overflow=truncate, {TELEGRAM}?silent=yes")
    reply(agent, [Answer("x" * 6000)])
    p.tasks.schedule("Report", "now", name="job")

    p.tick()

    at_wecom = [text for path, text in listener.posts if path.startswith("/wecom")]
    at_telegram = "".join(text for _, text in listener.posts if text not in at_wecom)
    assert (len(at_wecom), at_telegram.partition("):")[2].count("x")) == (1, 6000)


def test_of_two_urls_the_good_one_gets_the_notice_once(p, root, clock, listener, recipe):
    recipe(f"json://127.0.0.1:{listener.server_port}/down {TELEGRAM}")
    p.tasks.schedule("Report", "now")

    tick_after(p, clock, "1s", "1h", "1h")

    assert len(listener.posts) == 1
    assert "500" in events(root, "notifyFailed")[0]["detail"]
    assert "notify-failing" in p.status().reasons
    assert files_with_the_token(root) == []


@pytest.mark.slow
def test_a_notice_that_no_url_took_is_tried_again(p, clock, listener, recipe):
    recipe(f"{TELEGRAM} {WECOM}")
    p.tasks.schedule("Report", "now")
    listener.status = 500
    p.tick()

    listener.status = 200
    tick_after(p, clock, "1h")

    assert (len(listener.posts), "notify-failing" in p.status().reasons) == (2, False)


def test_the_first_part_of_a_notice_is_not_repeated_when_the_rest_fails(
    p, agent, clock, listener, recipe
):
    recipe(TELEGRAM)
    reply(agent, [Answer("word " * 1200)])
    p.tasks.schedule("Report", "now")
    listener.room = 1
    p.tick()

    listener.room = 100
    tick_after(p, clock, "1h")

    assert (len(listener.posts), "notify-failing" in p.status().reasons) == (1, True)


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
    page = (Path(__file__).parents[3] / "docs/guides/supervision.md").read_text("utf-8")
    urls = re.findall(r"^\| \w+ \| `(\w+://.+?)`", page, re.M)
    parse = (
        "import apprise, sys\nfor u in sys.argv[1:]: print(type(apprise.Apprise.instantiate(u)))"
    )

    done = subprocess.run([sys.executable, "-c", parse, *urls], capture_output=True, text=True)

    services = re.findall(r"\.Notify(\w+)'>", done.stdout)
    assert services == ["DingTalk", "Feishu", "WeComBot", "Telegram", "Email"]
