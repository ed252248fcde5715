"""A caller of the webhook, which tries each event again until it is answered with 200."""

import http.client
import socket
import threading
from contextlib import closing, suppress

from pactive_core.channel_rig import ChannelRig

TOKEN, OTHER_TOKEN = "made-up-token-of-the-webhook", "another-made-up-token"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def post(port, path, body, headers):
    """The status and the body of the answer."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", path, body, headers)
        with connection.getresponse() as response:
            return response.status, response.read().decode().strip()


class WebhookRig(ChannelRig):
    channel = "webhook"
    has_bots = False

    def __init__(self):
        self.port = free_port()
        self._events, self._due, self._acknowledged, self._silent = {}, [], set(), []
        self._is_over, self._has_news = False, threading.Event()
        self._thread = threading.Thread(target=self._deliver, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_over = True
        self._thread.join()
        for each in self._silent:
            each.close()

    def _deliver(self):
        while not self._is_over:
            self._has_news.wait(0.02)
            self._has_news.clear()
            with suppress(OSError, http.client.HTTPException):
                while self._due and self._post(self._due[0]) == 200:
                    self._acknowledged.add(self._due.pop(0))

    def _post(self, key):
        headers = {"Authorization": f"Bearer {TOKEN}", "Idempotency-Key": key}
        return post(self.port, *self._events[key], headers)[0]

    def options(self):
        return {"url": f"http://127.0.0.1:{self.port}"}

    def env(self, *, valid=True):
        return {"WEBHOOK_TOKEN": TOKEN if valid else OTHER_TOKEN}

    def secrets(self):
        return [TOKEN, OTHER_TOKEN]

    def room(self, chat):
        return chat

    def sender(self, person):
        return person

    def say(self, person, chat, text, **_):
        self._events[key := f"event-{len(self._events)}"] = (f"/{chat}", text.encode())
        self.repeat(key)
        return key

    def repeat(self, handle):
        self._due.append(handle)
        self._has_news.set()

    def is_acknowledged(self, handle):
        return handle in self._acknowledged

    def posts(self, chat):
        return []

    def saw_typing(self, chat):
        return False

    def drop(self, *, silently=False):
        """A caller stops in the middle of its request."""
        caller = socket.create_connection(("127.0.0.1", self.port))
        head = f"POST /cut HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 99\r\n\r\n"
        caller.sendall(f"{head}marker0000".encode())
        self._silent.append(caller)
        if not silently:
            caller.close()

    def fail_next_post(self, fault, *, skip=0):
        raise NotImplementedError("a webhook posts nothing")
