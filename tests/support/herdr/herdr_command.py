"""The `herdr` of the tests. It is started so often that it leaves its work to the test."""

import _socket  # `socket` and `json` would each double its start-up.
import marshal
import os
import sys
import time


def main(address, real=None):
    """Every call is logged. With `real`, that program then answers it."""
    test = _socket.socket(_socket.AF_UNIX)
    test.connect(address)
    test.sendall(marshal.dumps((sys.argv[1:], dict(os.environ))))
    with open(test.detach(), "rb") as replies:
        reply = marshal.load(replies)
    if real:
        os.execv(real, [real, *sys.argv[1:]])
    code, text, fault = reply
    if fault.get("hang"):
        time.sleep(600)
    if fault.get("killed"):
        os.kill(os.getpid(), 9)
    if text:
        print(text, file=sys.stderr if code else sys.stdout, flush=True)
    os._exit(code)
