"""A network between a client and one of the tests' servers, which can be made to fail."""

import socket
import threading
from contextlib import suppress


class Network:
    """Passes connections from its own `port` on to the server's, both on the loopback address."""

    def __init__(self, server_port):
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.sent = []
        """What the clients have sent, piece by piece."""
        self.received = 0
        """How many bytes the server has answered with."""
        self.refused = 0
        """How many connections did not reach the server."""
        self.is_silent = False
        """Nothing gets through, and no connection is closed."""
        self.is_down = False
        """Each new connection is closed at once."""
        self.loses_answer_to = None
        """The connection that sends these bytes is cut when the server answers."""
        self.stalls_before = None
        """The connection that sends these bytes gets nothing through from there on."""
        self._sockets, self._threads = [], []
        self._start(self._accept)

    def url(self, url):
        return url.replace(f":{self._server_port}/", f":{self.port}/")

    def cut(self):
        _shut(*self._sockets)

    def close(self):
        _shut(self._listener)
        self._threads[0].join()
        self.cut()
        for thread in self._threads:
            thread.join()
        for each in (self._listener, *self._sockets):
            each.close()

    def _start(self, work, *arguments):
        self._threads.append(threading.Thread(target=work, args=arguments, daemon=True))
        self._threads[-1].start()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                server = None
                with suppress(OSError):
                    if not self.is_down:
                        server = socket.create_connection(("127.0.0.1", self._server_port))
                if server is None:
                    self.refused += 1
                    client.close()
                    continue
                self._sockets += client, server
                for each in (client, server):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                doomed = threading.Event()
                self._start(self._pass_requests, client, server, doomed)
                self._start(self._pass_answers, client, server, doomed)

    def _pass_requests(self, client, server, doomed):
        with suppress(OSError):
            while data := client.recv(1 << 20):
                self.sent.append(data)
                if self.loses_answer_to and self.loses_answer_to in data:
                    doomed.set()
                if self.stalls_before and self.stalls_before in data:
                    server.sendall(data.partition(self.stalls_before)[0])
                    return
                if not self.is_silent:
                    server.sendall(data)
        if not self.is_silent:
            _shut(server)

    def _on_lost_answer(self):
        """Called before the connection whose answer is lost is cut."""

    def _pass_answers(self, client, server, doomed):
        with suppress(OSError):
            while data := server.recv(1 << 20):
                if not doomed.is_set():
                    self.received += len(data)
                    if not self.is_silent:
                        client.sendall(data)
                elif b"Z\0\0\0\5" in data:  # ReadyForQuery, which follows the commit.
                    self._on_lost_answer()
                    break
        if not self.is_silent:
            _shut(client, server)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
