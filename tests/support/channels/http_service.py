"""An HTTP server on loopback whose connections a test can end or silence."""

import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Dropped(Exception):
    """The request gets no answer."""


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    is_dropped = False

    def handle(self):
        service = self.server.service
        with service.changed:
            service.connections.add(self)
        with suppress(OSError):
            super().handle()
        with service.changed:
            service.connections.discard(self)

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            self._check()
            status, content = self.server.service.answer(self)
            self._check()
        except Dropped:
            self.close_connection = True
            if self.is_dropped:
                self.rfile.read()  # A silent connection stays open until the client gives up.
            return
        is_raw = isinstance(content, bytes)
        content = content if is_raw else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", f"application/{'octet-stream' if is_raw else 'json'}")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_GET

    def _check(self):
        if self.is_dropped:
            raise Dropped

    def log_message(self, *_):
        pass


class HttpService:
    """A subclass has `answer(request)`, which returns a status, and bytes or a JSON value."""

    def __init__(self):
        self.changed = threading.Condition()
        self.connections = set()
        self._faults = []

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Request)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self.drop()
        self._server.server_close()

    def drop(self, *, silently=False):
        with self.changed:
            for request in self.connections:
                request.is_dropped = True
                if not silently:
                    with suppress(OSError):
                        request.connection.shutdown(socket.SHUT_RDWR)
            self.changed.notify_all()

    def fail_next_post(self, fault, *, skip=0):
        self._faults = [None] * skip + [fault]

    def next_fault(self):
        return self._faults.pop(0) if self._faults else None

    def hold(self, request, condition, seconds):
        """Keep a long poll open. The caller holds `changed`."""
        self.changed.wait_for(lambda: request.is_dropped or condition(), seconds)
        if request.is_dropped:
            raise Dropped
