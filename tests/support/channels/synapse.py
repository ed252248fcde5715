"""The real Synapse on loopback, with federation off, and accounts on it."""

import atexit
import http.client
import json
import subprocess
import tempfile
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import pytest

from support import hosts
from support.channels.webhook import free_port
from support.ledger import wait_for

CLIENT = "/_matrix/client/v3"
_FREE = {"per_second": 10_000, "burst_count": 10_000}
_SETTINGS = {
    "server_name": "pactive.test",
    "report_stats": False,
    "trusted_key_servers": [],
    "federation_domain_whitelist": [],
    "enable_registration": True,
    "enable_registration_without_verification": True,
    "bcrypt_rounds": 4,
    "macaroon_secret_key": "made-up",
    "signing_key_path": "signing.key",
    "database": {"name": "sqlite3", "args": {"database": "synapse.db"}},
    "rc_message": _FREE,
    "rc_registration": _FREE,
    "rc_room_creation": _FREE,
    "rc_media_create": _FREE,
    "rc_joins_per_room": _FREE,
    "rc_joins": {"local": _FREE},
    "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _FREE),
}


@cache
def shared():
    """One server for all the tests of this process."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(Synapse())


class Synapse:
    def __init__(self, **settings):
        if not hosts.INSTALLED:
            pytest.skip("needs Synapse; run scripts/install-hosts, and set PACTIVE_TEST_HOSTS")
        self.port = free_port()
        listener = {"port": self.port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        listener["resources"] = [{"names": ["client"], "compress": False}]
        self._settings = {**_SETTINGS, "listeners": [listener], **settings}

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="synapse-")
        folder = Path(self._folder.name)
        (folder / "homeserver.yaml").write_text(json.dumps(self._settings))
        (folder / "signing.key").write_text(f"ed25519 a_test {'A' * 43}")
        self._start()
        return self

    def __exit__(self, *_):
        self._stop()
        self._folder.cleanup()

    def restart(self):
        self._stop()
        self._start()

    def _start(self):
        python, log = f"{hosts.INSTALLED}/synapse/bin/python", Path(self._folder.name, "log")
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [python, "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"],
                cwd=self._folder.name,
                env={"HOME": self._folder.name},
                stdout=output,
                stderr=output,
            )

        def is_up():
            assert self._process.poll() is None, log.read_text()
            with suppress(OSError):
                return self.request("GET", "/_matrix/client/versions")[0] == 200

        wait_for(is_up)

    def _stop(self):
        self._process.kill()
        self._process.wait()

    def request(self, method, path, body=None, headers=None):
        """The answer's status, and its JSON value or else its bytes."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, body, headers or {})
            with connection.getresponse() as response:
                is_json = response.headers.get_content_type() == "application/json"
                return response.status, json.load(response) if is_json else response.read()


class Account:
    def __init__(self, server, name):
        self.server, self.token = server, ""
        wanted = {"username": f"{name.lower()}-{uuid4().hex[:8]}", "password": "made-up"}
        made = self.call("POST", "/register", {**wanted, "auth": {"type": "m.login.dummy"}})
        self.id, self.token = made["user_id"], made["access_token"]

    def call(self, method, path, body=None):
        """The result of a request that must succeed. `path` may leave out the usual start."""
        path = path if path.startswith("/_") else CLIENT + path
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        status, result = self.server.request(method, quote(path, "/?&="), body, headers)
        assert status == 200, result
        return result

    def new_room(self, *invited, **settings):
        wanted = {"preset": "public_chat", "invite": [each.id for each in invited], **settings}
        return self.call("POST", "/createRoom", wanted)["room_id"]

    def join(self, room):
        self.call("POST", f"/join/{room}", {})

    def send(self, room, content, kind="m.room.message"):
        content = {"msgtype": "m.text", "body": content} if isinstance(content, str) else content
        return self.call("PUT", f"/rooms/{room}/send/{kind}/{uuid4()}", content)["event_id"]

    def upload(self, content):
        return self.call("POST", "/_matrix/media/v3/upload", content)["content_uri"]

    def download(self, address):
        media = address.removeprefix("mxc://")
        return self.call("GET", f"/_matrix/client/v1/media/download/{media}")

    def events(self, room):
        return self.call("GET", f"/rooms/{room}/messages?dir=f&limit=1000")["chunk"]
