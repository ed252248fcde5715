"""The FastAPI example under uvicorn: alone on a file, and as two replicas on PostgreSQL."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from support.ledger import PATIENCE, wait_for

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples/service"
ZONES = {"u1": "Asia/Tokyo", "u2": "Asia/Kolkata"}


@pytest.fixture
def gateway():
    """A push gateway that keeps what it gets, fails on `Broken`, and hangs up on `Lost`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            push = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.pushes.append(push)
            if push["text"] == "Lost":
                return
            self.send_response(500 if push["text"] == "Broken" else 204)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pushes = []
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


class Replica:
    def __init__(self, process, client):
        self.process, self._client = process, client

    def __call__(self, user, method, path, status=200, **body):
        response = self._client.request(method, path, headers={"X-User": user}, json=body)
        assert response.status_code == status, response.text
        return response.json()

    def stop(self):
        self.process.terminate()
        _, errors = self.process.communicate(timeout=PATIENCE)
        assert errors == ""


@contextmanager
def replica(home, gateway, **variables):
    home.mkdir()
    env = {"HOME": str(home), "PUSH_URL": f"http://127.0.0.1:{gateway.server_port}", **variables}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, fd = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        process = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "app:app", "--log-level=warning", f"--fd={fd}"],
            cwd=EXAMPLE,
            env={**os.environ, **env},
            pass_fds=[fd],
            stderr=subprocess.PIPE,
            text=True,
        )
    with process, httpx.Client(base_url=url, timeout=PATIENCE) as client:
        try:
            yield Replica(process, client)
        finally:
            process.kill()


@pytest.fixture(params=["file", "postgres"])
def replicas(request, tmp_path, root, gateway):
    if request.param == "file":
        names, variables = "a", {"PACTIVE_STATE_DIR": str(root)}
    else:
        names, variables = "ab", {"PACTIVE_DATABASE_URL": request.getfixturevalue("database")}
    with ExitStack() as running:
        yield [running.enter_context(replica(tmp_path / n, gateway, **variables)) for n in names]


def test_users_get_their_own_reminders_once_and_within_their_limits(replicas, gateway):
    one, other = replicas[0], replicas[-1]
    for call in replicas:
        for user, zone in ZONES.items():
            account = call(user, "POST", "/account", device=f"phone-{user}", timezone=zone)
            assert account["name"] == f"user-{user}"
    assert one("u2", "POST", "/account", device="new", timezone=ZONES["u2"])["enabled"]
    for user, status in ("", 422), (account["id"].removeprefix("user-"), 422), ("default", 403):
        one(user, "POST", "/reminders", status, text="x", when="1h")
    assert "/reminders" in one("u1", "GET", "/openapi.json")["paths"]

    # Each has a zone, and neither they nor their model can touch another's reminders.
    daily = {u: one(u, "POST", "/reminders", text=f"Of {u}", when="daily at 9:00") for u in ZONES}
    hours = [f"{datetime.fromisoformat(task['next_due_at']):%H:%M%z}" for task in daily.values()]
    assert hours == ["00:00+0000", "03:30+0000"]
    assert [task["id"] for task in other("u1", "GET", "/reminders")] == [daily["u1"]["id"]]
    assert "u1" not in str(one("u11", "GET", "/reminders", 403))
    other("u1", "DELETE", f"/reminders/{daily['u2']['id']}", 404)
    assert other("u1", "POST", "/tools/pactive_cancel", id=daily["u2"]["id"])["is_error"]
    assert not other("u1", "POST", "/tools/pactive_cancel", id=daily["u1"]["id"])["is_error"]
    other("u2", "DELETE", f"/reminders/{daily['u2']['id']}")
    assert one("u1", "POST", "/reminders", 400, text="x", when="soonish")["code"] == "invalid_value"

    for number in range(7):
        call = replicas[number % len(replicas)]
        call("u1", "POST", "/reminders", text=f"Note {number}", when="now", link=f"/{number}")

    def reasons(user):
        return sorted(run["status"] or run["reason"] for run in other(user, "GET", "/runs"))

    wait_for(lambda: reasons("u1") == ["hourly-limit"] * 2 + ["ok"] * 5)
    wanted = [{"device": "phone-u1", "text": f"Note {n}", "link": f"/{n}"} for n in range(5)]
    assert gateway.pushes == wanted

    # What is left of the replicas goes on.
    if one is not other:
        one.stop()
    other("u2", "POST", "/reminders", text="Broken", when="1s")
    wait_for(lambda: reasons("u2") == ["failed"])
    [failed] = other("u2", "GET", "/runs")
    other("u2", "GET", f"/runs/{failed['id']}")
    other("u1", "GET", f"/runs/{failed['id']}", 404)
    other("u3", "POST", "/account", device="phone-u3", timezone="UTC")
    other("u3", "POST", "/reminders", text="Lost", when="now")
    wait_for(lambda: reasons("u3") == ["unknown"])
    other.stop()
    assert [push["device"] for push in gateway.pushes[5:]] == ["new", "phone-u3"]
