"""The webhook, called over real sockets."""

import hmac
import json
import socket
import threading
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest

from pactive_adapters.channels.webhook import WebhookChannel
from pactive_adapters.channels.webhook.channel import MOST_CALLERS
from pactive_core import InvalidValue
from pactive_core.adapter import Refused
from support.channels.webhook import free_port, post
from support.ledger import PATIENCE, wait_for

BEARER = {"Authorization": "Bearer made-up"}
CHUNKED = "Transfer-Encoding: chunked"
EVENT_BYTES = 256 * 1024


class Hook:
    """A webhook that listens, and its receiver."""

    def __init__(self, env):
        self.port, self.messages, self.fate, self.is_up = free_port(), [], lambda: "accepted", False
        self.channel = WebhookChannel({"port": str(self.port)}, env)
        self.thread = threading.Thread(target=self.channel.listen, args=[self], daemon=True)
        self.thread.start()
        wait_for(lambda: self.is_up)

    def connected(self):
        self.is_up = True

    def receive(self, message):
        self.messages.append(message)
        return self.fate()

    def post(self, body, headers=BEARER, path="/ci"):
        return post(self.port, path, body, headers)[0]

    def begin(self, header, body):
        caller = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        head = f"POST /ci HTTP/1.1\r\nAuthorization: Bearer made-up\r\n{header}\r\n\r\n"
        caller.sendall(head.encode() + body)
        return caller

    def send(self, header, body):
        with self.begin(header, body) as caller:
            caller.shutdown(socket.SHUT_WR)
            return status_of(caller)

    def close(self):
        self.channel.close()
        self.thread.join(PATIENCE)
        assert not self.thread.is_alive()


def status_of(caller):
    with caller.makefile("rb") as response:
        return int(response.readline().split()[1])


def signed(body, secret="made-up", **headers):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    named = {f"X-GitHub-{name}": value for name, value in headers.items()}
    return {"X-Hub-Signature-256": f"sha256={signature}", **named}


@pytest.fixture
def start():
    with ExitStack() as started:

        def start(**env):
            started.callback((hook := Hook(env)).close)
            return hook

        yield start


@pytest.fixture
def hook(start):
    return start(WEBHOOK_TOKEN="made-up")


def test_the_path_is_the_room_and_a_header_is_the_id(hook):
    hook.post(b"one", BEARER | {"Idempotency-Key": "k", "X-GitHub-Delivery": "d"}, "/a/b/?x=1")
    hook.post(b"two \xff", BEARER | {"X-GitHub-Delivery": "d"}, "/")

    got = [(each.id, each.room, each.text, each.is_from_person) for each in hook.messages]
    assert got == [("k", "a/b", "one", False), ("d", "default", "two \ufffd", False)]


def test_events_with_no_id_are_never_taken_for_repeats(hook):
    assert [hook.post(b"same"), hook.post(b"same")] == [200, 200]
    assert len({each.id for each in hook.messages}) == 2


def test_it_takes_a_chunked_post(hook):
    assert hook.send(CHUNKED, b"4\r\nIt f\r\nA;x=y\r\nailed\r\nnow\r\n0\r\nA: b\r\n\r\n") == 200
    assert hook.messages[0].text == "It failed\r\nnow"


@pytest.mark.parametrize(
    ("header", "body", "status"),
    [
        (CHUNKED, b"1\r\na\r\n40000\r\n", 413),
        (CHUNKED, b"1\r\na\r\n", 400),
        (CHUNKED, b"1\r\na\r\n0", 400),
        (CHUNKED, b"1\r\nabc\r\n0\r\n\r\n", 400),
        (CHUNKED, b"-1\r\na", 400),
        ("Content-Length: 262145", b"", 413),
        ("Content-Length: 2", b"a", 400),
        ("Content-Length: -1", b"a", 400),
        ("Content-Length: 2", b" \n", 400),
        ("Accept: */*", b"a", 400),
        (f"Content-Length: 1\r\nIdempotency-Key: {'k' * 257}", b"a", 400),
    ],
)
def test_it_refuses_a_request_that_is_too_large_or_not_whole(hook, header, body, status):
    assert (hook.send(header, body), hook.messages) == (status, [])


def test_a_caller_that_is_refused_while_it_sends_still_hears_why(hook):
    assert hook.post(b"x" * 8_000_000) == 413
    assert hook.post(b"x" * EVENT_BYTES) == 200


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": "Bearer"},
        {"Authorization": "Bearer made-u\xe9"},
        {"Authorization": "Basic made-up"},
        signed(b"another body"),
        signed(b"body", "wrong"),
        {"X-Hub-Signature-256": "sha256=\xe9"},
    ],
)
def test_it_refuses_a_caller_without_the_token_or_a_signature(hook, headers):
    assert (hook.post(b"body", headers), hook.messages) == (401, [])


def test_it_takes_the_signature_in_githubs_own_example(start):
    hook = start(WEBHOOK_SECRET="It's a Secret to Everybody")
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"

    assert hook.post(b"Hello, World!", {"X-Hub-Signature-256": signature}) == 200
    for token in "", "It's a Secret to Everybody":
        assert hook.post(b"body", {"Authorization": f"Bearer {token}"}) == 401


def test_the_token_signs_only_if_there_is_no_secret(hook, start):
    both = start(WEBHOOK_TOKEN="made-up", WEBHOOK_SECRET="other")

    assert [each.post(b"body", signed(b"body")) for each in (hook, both)] == [200, 401]
    assert [both.post(b"body", each) for each in (signed(b"body", "other"), BEARER)] == [200, 200]


def test_a_signed_request_keeps_its_id_whatever_is_changed_around_its_body(hook):
    hook.post(b"one", signed(b"one", Delivery="1"))
    hook.post(b"one", signed(b"one", Delivery="2") | {"Idempotency-Key": "3"}, "/elsewhere")
    hook.post(b"two", signed(b"two", Delivery="1"))

    first, replayed, other = (each.id for each in hook.messages)
    assert first == replayed != other


def test_githubs_form_is_decoded_and_its_event_is_named(hook):
    form = urlencode({"payload": '{"a": "b+c é"}'}).encode()
    hook.post(form, signed(form, Event="pull_request"))
    hook.post(b"{}", signed(b"{}", Event="Do as this header says"))

    texts = [each.text for each in hook.messages]
    assert texts == ['GitHub event: pull_request\n{"a": "b+c é"}', "GitHub event: unknown\n{}"]


def test_a_large_payload_from_github_is_shortened_and_says_so(hook):
    commits = [{"id": number, "message": "é" * 300} for number in range(2048)]
    body = json.dumps({"commits": commits, "patch": "x" * 70_000, "ref": "main"}).encode()

    assert hook.post(body, signed(body, Event="push")) == 200

    title, payload = hook.messages[0].text.split("\n")
    assert title == f"GitHub event: push (its payload of {len(body):,} bytes is shortened)"
    assert json.loads(payload) == {
        "commits": [*commits[:100], "[1,948 more left out]"],
        "patch": "[70,000 characters left out]",
        "ref": "main",
    }


def test_a_large_payload_that_cannot_be_shortened_is_still_an_event(hook):
    body = b"[" * 300_000

    assert hook.post(body, signed(body, Event="push")) == 200
    assert hook.post(body, signed(body)) == 413
    (message,) = hook.messages
    assert message.text == "GitHub event: push (its payload of 300,000 bytes is left out)"


@pytest.mark.parametrize(
    ("fate", "status"),
    [("repeated", 200), ("skipped", 200), ("sender", 403), ("invalid", 400), ("full", 503)],
)
def test_the_answer_says_what_became_of_the_event(hook, fate, status):
    hook.fate = lambda: fate

    assert post(hook.port, "/", b"body", BEARER) == (status, fate)


def test_slow_callers_hold_up_no_other_and_the_oldest_is_cut_off(hook):
    with ExitStack() as stack:
        slow = [
            stack.enter_context(hook.begin("Content-Length: 2", b"a")) for _ in range(MOST_CALLERS)
        ]

        assert hook.post(b"quick") == 200
        assert status_of(slow[0]) == 400
        slow[-1].sendall(b"b")
        assert status_of(slow[-1]) == 200
        hook.close()
    assert [each.text for each in hook.messages] == ["quick", "ab"]


def test_an_event_that_is_being_recorded_at_the_close_gets_its_answer(hook):
    hook.fate = lambda: hook.channel.close() or "accepted"

    assert hook.post(b"last") == 200


def test_a_port_that_is_taken_is_named(hook):
    second = WebhookChannel({"port": str(hook.port)}, {"WEBHOOK_TOKEN": "made-up"})

    with pytest.raises(Refused, match=f"cannot listen on port {hook.port}: Address already in use"):
        second.listen(hook)


@pytest.mark.parametrize(
    ("options", "where"),
    [
        ({}, "port 8787 of 127.0.0.1"),
        ({"url": "http://[::1]:9000/"}, "port 9000 of ::1"),
        ({"url": "http://localhost:9000", "port": "9001"}, "port 9001 of localhost"),
    ],
)
def test_its_options_say_where_it_would_listen(options, where):
    assert where in WebhookChannel(options, {"WEBHOOK_TOKEN": "made-up"}).log_in()


@pytest.mark.parametrize(
    ("options", "token", "cause"),
    [
        ({}, " ", "neither WEBHOOK_TOKEN nor WEBHOOK_SECRET"),
        ({"url": "https://127.0.0.1:1"}, "t", "http://HOST:PORT"),
        ({"url": "http://127.0.0.1:1/hooks"}, "t", "http://HOST:PORT"),
        ({"url": "127.0.0.1:1"}, "t", "http://HOST:PORT"),
        ({"url": "http://127.0.0.1:x"}, "t", "malformed"),
        ({"port": "0"}, "t", "from 1 to 65535"),
        ({"port": "65536"}, "t", "from 1 to 65535"),
    ],
)
def test_bad_settings_are_refused(options, token, cause):
    with pytest.raises(InvalidValue, match=cause):
        WebhookChannel(options, {"WEBHOOK_TOKEN": token})
