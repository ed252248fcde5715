"""What the stand-ins for DingTalk, Feishu and WeCom share: HTTP and a websocket on loopback."""

import json
import logging
import re
import socket
import threading
import time
from collections import defaultdict
from contextlib import suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from secrets import token_hex
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from websockets import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from pactive_core.channel_rig import ChannelRig, Post

_TIMEOUTS = "pactive_adapters.channels.websocket.channel.WebSocketChannel"
_NO_LOG = logging.Logger(__name__, logging.CRITICAL + 1)


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        """The fields of a multipart body, as bytes."""
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        parts = message_from_bytes(head + self.body, policy=policy.HTTP).iter_parts()
        return {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in parts
        }


class Answer(NamedTuple):
    body: dict | bytes
    status: int = 200
    headers: dict = {}


class TooFast(Exception):
    """The post would pass a rate limit."""


class NoAnswer(Exception):
    """The post was made, and the connection is to end."""


class Socket(ServerConnection):
    is_silent = False

    def send_data(self):
        if self.is_silent:  # Not even the protocol's own pongs go out.
            self.protocol.data_to_send()
        else:
            super().send_data()

    def cut(self):
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(size)) < size:
            return
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        rig = self.server.rig
        with suppress(NoAnswer, ConnectionError):
            with rig.lock:
                rig.requests.append(request)
                answer = rig.next_answers.pop(url.path, None) or rig.on_request(request)
            body = answer.body
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            kind = "octet-stream" if isinstance(answer.body, bytes) else "json"
            self.send_response(answer.status)
            headers = {"Content-Length": len(body), "Content-Type": f"application/{kind}"}
            for name, value in (headers | answer.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_DELETE = _answer

    def log_message(self, *_):
        pass


class WebSocketService(ChannelRig):
    """A subclass speaks one service's protocol. Its `on_` methods are called with the lock held."""

    constants = {f"{_TIMEOUTS}.heartbeat_seconds": 0.5, f"{_TIMEOUTS}.silence_seconds": 4}
    variables: tuple[str, str]
    rates: tuple[tuple[int, float], ...]
    app_id = "app0001"

    def __init__(self):
        self.lock = threading.RLock()
        self._secrets = []
        self.secret, self._wrong_secret = self.new_secret(), self.new_secret()
        self.tokens, self.tickets, self.files = set(), set(), {}
        self.sockets = []
        """Those that are open and may get messages. The last one does."""
        self.people = set()
        self.requests = []
        self.next_answers = {}
        """By path or command, what the next call gets in place of being carried out."""
        self.heartbeats = 0
        self.messages, self.unacknowledged = {}, []
        self.markdown = defaultdict(list)
        """By room, each text as it was sent."""
        self._posts, self._posted_at = defaultdict(list), defaultdict(list)
        self._faults, self._open = [], set()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.rig = self
        self._websocket = serve(
            self._serve,
            "127.0.0.1",
            0,
            create_connection=Socket,
            process_request=self._handshake,
            ping_interval=None,
            close_timeout=0.1,
            logger=_NO_LOG,
        )
        self.http_url = f"http://127.0.0.1:{self._http.server_port}"
        self.socket_url = f"ws://127.0.0.1:{self._websocket.socket.getsockname()[1]}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._websocket.shutdown()
        for each in self._open.copy():
            each.cut()
        self._http.shutdown()
        self._http.server_close()

    def on_request(self, request):
        """Return the `Answer` to an HTTP request."""
        raise NotImplementedError

    def on_frame(self, connection, frame):
        raise NotImplementedError

    def on_open(self, connection):
        self.subscribe(connection)

    def admits(self, query):
        """Return whether a websocket may open. A ticket serves once."""
        is_known = query.get("ticket") in self.tickets
        self.tickets.discard(query.get("ticket"))
        return is_known

    def frames(self, handle):
        """Return the frames that deliver a message."""
        raise NotImplementedError

    def options(self):
        return {"url": self.http_url}

    def env(self, *, valid=True):
        values = self.app_id, self.secret if valid else self._wrong_secret
        return dict(zip(self.variables, values, strict=True))

    def secrets(self):
        return list(self._secrets)

    def new_secret(self, known_in=None):
        self._secrets.append(secret := token_hex(16))
        if known_in is not None:
            known_in.add(secret)
        return secret

    def push(self, handle, message):
        """Deliver a message that is in the service's own form."""
        self.messages[handle] = message
        self.repeat(handle)
        return handle

    def repeat(self, handle):
        with self.lock:
            if handle not in self.unacknowledged:
                self.unacknowledged.append(handle)
            self._deliver(handle)

    def subscribe(self, connection):
        self.sockets.append(connection)
        for handle in self.unacknowledged.copy():
            self._deliver(handle)

    def acknowledge(self, handle):
        with suppress(ValueError):
            self.unacknowledged.remove(handle)

    def is_acknowledged(self, handle):
        return handle not in self.unacknowledged

    def posts(self, chat):
        return list(self._posts[self.room(chat)])

    def saw_typing(self, chat):
        return False

    def drop(self, *, silently=False):
        with self.lock:
            while self.sockets:
                if silently:
                    self.sockets.pop().is_silent = True
                else:
                    self.sockets.pop().cut()

    def fail_next_post(self, fault, *, skip=0):
        self._faults = [None] * skip + [fault]

    def post(self, room, post_id, text, content=None):
        """Show a post in a room, unless it meets a rate limit."""
        fault, now = self._faults.pop(0) if self._faults else None, time.monotonic()
        times = self._posted_at[room]
        is_over = any(sum(now - at < span for at in times) >= most for most, span in self.rates)
        if is_over or fault == "rate-limit":
            raise TooFast
        times.append(now)
        if content is None:
            self.markdown[room].append(text)
            text = re.sub("\u200b|  (?=\n)", "", text)
        self._posts[room].append(Post(post_id, text, content))
        if fault:
            raise NoAnswer

    def _deliver(self, handle):
        if self.sockets:
            with suppress(ConnectionClosed):
                for frame in self.frames(handle):
                    self.sockets[-1].send(frame)
                if not self.redelivers:
                    self.acknowledge(handle)

    def _accept(self):
        with suppress(ValueError, OSError):  # It was shut down before this thread began.
            self._websocket.serve_forever()

    def _handshake(self, connection, request):
        with self.lock:
            is_admitted = self.admits(dict(parse_qsl(urlsplit(request.path).query)))
        return None if is_admitted else connection.respond(401, "no such ticket")

    def _serve(self, connection):
        self._open.add(connection)
        try:
            with self.lock:
                self.on_open(connection)
            for frame in connection:
                with self.lock:
                    if not connection.is_silent:
                        self.on_frame(connection, frame)
        except (ConnectionClosed, NoAnswer):
            pass
        finally:
            with self.lock, suppress(ValueError):
                self.sockets.remove(connection)
            connection.cut()
            self._open.discard(connection)
