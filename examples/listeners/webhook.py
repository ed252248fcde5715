"""A listener that takes events by HTTP on loopback: python3 webhook.py PORT

The body of a POST is the event's text, and its path is the room. It answers 200 only once pactive
has the event on disk, so a caller that tries again until then loses nothing.
"""

import hmac
import json
import os
import select
import sys
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

TOKEN = os.environ["WEBHOOK_TOKEN"]
LARGEST_BYTES = 256 * 1024
LONGEST_NAME = 256
LONGEST_LINE = 4096
RECEIPT_SECONDS = 10
STATUS = {"accepted": 200, "repeated": 200, "skipped": 200, "sender": 403}

receipts = open(0, "rb", buffering=0)  # noqa: SIM115


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        self.send_response(self.take())
        self.send_header("Content-Length", "0")
        self.end_headers()

    def take(self) -> int:
        given = self.headers.get("Authorization", "")
        if not hmac.compare_digest(given.encode(), f"Bearer {TOKEN}".encode()):
            return 401
        try:
            body = self.read_body()
        except OverflowError:
            return 413
        except ValueError:
            return 400
        event = {
            "id": self.headers.get("Idempotency-Key", "").strip() or str(uuid.uuid4()),
            "room": self.path.partition("?")[0].strip("/"),
            "text": body.decode(errors="replace"),
        }
        too_long = max(len(event["id"]), len(event["room"])) > LONGEST_NAME
        if too_long or not event["text"].strip():
            return 400
        sys.stdout.write(json.dumps(event) + "\n")
        sys.stdout.flush()
        while select.select([receipts], [], [], RECEIPT_SECONDS)[0]:
            receipt = json.loads(receipts.readline() or sys.exit("the daemon has gone"))
            if receipt["id"] == event["id"]:
                return STATUS.get(receipt["fate"], 503)
        return 503

    def read_body(self) -> bytes:
        """Raises OverflowError if it is too large, and ValueError if it is malformed or cut off."""
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.read_exactly(int(self.headers.get("Content-Length", "")), LARGEST_BYTES)
        body = bytearray()
        while size := int(self.rfile.readline(LONGEST_LINE).partition(b";")[0], 16):
            body += self.read_exactly(size, LARGEST_BYTES - len(body))
            if self.rfile.read(2) != b"\r\n":
                raise ValueError("a chunk is longer than it says")
        while self.rfile.readline(LONGEST_LINE).strip():
            pass  # Trailers. Closing with them unread could cost the caller its answer.
        return bytes(body)

    def read_exactly(self, size: int, most: int) -> bytes:
        if size > most:
            raise OverflowError
        if size < 0 or len(data := self.rfile.read(size)) < size:
            raise ValueError("the body is not as long as it says")
        return data

    def log_message(self, format: str, *args: object) -> None:
        pass


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
