"""A proxy on loopback that refuses every request, so that no host reaches an outside address."""

import threading
from contextlib import suppress
from functools import cache
from socketserver import StreamRequestHandler, ThreadingTCPServer

refused = []
"""The first line of each request, such as `CONNECT example.com:443 HTTP/1.1`."""


class _Handler(StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            refused.append(self.rfile.readline().decode(errors="replace").strip())
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n")


@cache
def _url():
    server = ThreadingTCPServer(("127.0.0.1", 0), _Handler)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}"


def proxy_environment():
    """The variables that send all but loopback to the proxy, in both cases, since hosts differ."""
    variables = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), _url())
    variables["NO_PROXY"] = "127.0.0.1,localhost"
    lower = {name.lower(): value for name, value in variables.items()}
    return {**variables, **lower, "NODE_USE_ENV_PROXY": "1", "NODE_NO_WARNINGS": "1"}
