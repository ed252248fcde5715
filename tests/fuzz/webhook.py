"""A request to the webhook, from its first byte. It goes over a pair of sockets of our own."""

import hmac
import socket

from fuzz.varying import vary_bytes
from pactive_adapters.channels.webhook.request import Credentials, Handler

TOKEN, BODY = "the-token", '{"action":"opened"}'
SIGNATURE = hmac.digest(TOKEN.encode(), BODY.encode(), "sha256").hex()
WORDS = ["\r\n", "\r\n\r\n", "Bearer", "chunked", "payload=", ";", "Expect: 100-continue\r\n"]


def seeds():
    bearer, plain = f"Authorization: Bearer {TOKEN}", f"Content-Length: {len(BODY)}\r\n\r\n{BODY}"
    rests = [
        f"{bearer}\r\nIdempotency-Key: 1\r\n{plain}",
        f"{bearer}\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n1;x\r\n!\r\n0\r\n\r\n",
        f"X-GitHub-Event: issues\r\nX-Hub-Signature-256: sha256={SIGNATURE}\r\n{plain}",
    ]
    return [f"POST /ci?x=1 HTTP/1.1\r\n{rest}".encode() for rest in rests]


def vary(data, random):
    return vary_bytes(data, random, WORDS)


def check(data, folder):
    taken = []

    def receive(message):
        taken.append(message)
        return "accepted"

    caller, served = socket.socketpair()
    with caller, served:
        caller.setblocking(False)
        data = data[: caller.send(data)]
        caller.shutdown(socket.SHUT_WR)
        Handler(served, Credentials.from_env({"WEBHOOK_TOKEN": TOKEN}), receive)
        served.close()
        answer = caller.recv(2**16) if taken else b""
    assert len(taken) == answer.count(b"accepted\n") <= 1
    for message in taken:
        is_signed = SIGNATURE.encode() in data.lower() and message.text.endswith(BODY)
        assert TOKEN.encode() in data or is_signed, "it was taken from anyone"
        assert not message.is_from_person
