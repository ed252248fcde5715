"""A stand-in for Telegram's Bot API, with the rules and limits of its server and its documents."""

import json
import re
import time
from collections import Counter, defaultdict
from email import message_from_bytes, policy
from html.parser import HTMLParser
from urllib.parse import parse_qsl, unquote

from support.channels.http_service import Dropped, HttpService

TOKEN = "7000000001:AAmade-up-token-of-the-telegram-bot"
BOT = {"id": 7000000001, "is_bot": True, "first_name": "pactive", "username": "pactive_bot"}


class Failure(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.answer = {"ok": False, "error_code": status, "description": description}
        self.answer |= {"parameters": parameters} if parameters else {}


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Formatted(HTMLParser):
    """A text in the parse mode HTML: what is shown, where it links, and whom it notifies."""

    def __init__(self, html):
        super().__init__()
        self.text, self.links, self.tags, self._prose, self._open = "", [], [], "", []
        self._require(not re.search("<(?!/?[a-z]+[ >])", html))
        self.feed(html)
        self.close()
        self._require(not self._open)
        self.notified = re.findall(r"(?<!\w)@\w{2,32}\b", self._prose)
        self.notified += [link for link in self.links if link.startswith("tg:")]

    def handle_starttag(self, tag, attrs):
        self._require(tag in ("b", "i", "u", "s", "a", "code", "pre", "blockquote"))
        self._open.append(tag)
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name == "href"]

    def handle_endtag(self, tag):
        self._require(self._open and self._open.pop() == tag)

    def handle_data(self, data):
        self.text += data
        is_code = "code" in self._open and "a" not in self._open and len(self.tags) <= 100
        self._prose += " " if is_code else data

    def _require(self, condition):
        if not condition:
            raise Failure(400, "Bad Request: can't parse entities")


class BotApi(HttpService):
    def __init__(self):
        super().__init__()
        self.webhook = ""
        self.chats, self.files, self.moved = {}, {}, {}
        self.updates = []
        """Those that are not confirmed."""
        self.sent = defaultdict(list)
        """By chat, each message of the bot's, with the request's fields under `given`."""
        self.typing = set()
        self.last_update_id, self.polls = 500, 0
        self._last_ids = Counter()
        self._poller = None

    def new_message(self, chat_id, **fields):
        self._last_ids[chat_id] += 1
        known = {"message_id": self._last_ids[chat_id], "date": int(time.time())}
        return {**known, "chat": self.chats[chat_id], **fields}

    def new_file(self, content):
        self.files[file_id := f"file{len(self.files)}"] = content
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(content)}

    def push(self, **update):
        with self.changed:
            self.last_update_id += 1
            self.updates.append({"update_id": self.last_update_id, **update})
            self.changed.notify_all()
            return self.updates[-1]

    def answer(self, request):
        match = re.fullmatch("(/file)?/bot([^/]+)/(.+)", unquote(request.path))
        try:
            if not match:
                raise Failure(404, "Not Found")
            if match[2] != TOKEN:
                raise Failure(401, "Unauthorized")
            if match[1]:
                return 200, self.files[match[3].removeprefix("documents/")]
            with self.changed:
                result = getattr(self, f"_{match[3].lower()}")(_fields_of(request), request)
        except Failure as failure:
            return failure.status, failure.answer
        return 200, {"ok": True, "result": result}

    def _getme(self, *_):
        return BOT

    def _getwebhookinfo(self, *_):
        waiting = len(self.updates)
        return {
            "url": self.webhook,
            "has_custom_certificate": False,
            "pending_update_count": waiting,
        }

    def _getupdates(self, given, request):
        if self.webhook:
            raise Failure(409, "Conflict: can't use getUpdates method while webhook is active")
        offset = int(given.get("offset", 0))
        self.updates = [each for each in self.updates if each["update_id"] >= offset]
        self._poller, self.polls = request, self.polls + 1
        self.changed.notify_all()
        seconds = min(int(given.get("timeout", 0)), 50)
        self.hold(request, lambda: self.updates or self._poller is not request, seconds)
        if self._poller is not request:
            raise Failure(409, "Conflict: terminated by other getUpdates request")
        kinds = set(json.loads(given.get("allowed_updates", "[]")))
        self.updates = [each for each in self.updates if not kinds or kinds & set(each)]
        return self.updates[:100]

    def _getfile(self, given, _):
        file_id = given["file_id"]
        if len(self.files[file_id]) > 20 << 20:
            raise Failure(400, "Bad Request: file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"documents/{file_id}"}

    def _sendchataction(self, given, _):
        self.typing.add(self._chat_of(given))
        return True

    def _sendmessage(self, given, _):
        text = given.get("text", "")
        if len(text.encode()) > 2**15:
            raise Failure(400, "Bad Request: text is too long")
        text = (Formatted(text).text if given.get("parse_mode") == "HTML" else text).strip()
        if not 0 < units(text) <= 4096:
            raise Failure(400, f"Bad Request: message {'is too long' if text else 'text is empty'}")
        return self._post(given, text=text)

    def _senddocument(self, given, _):
        name, content = given["document"]
        if not content:
            raise Failure(400, "Bad Request: file must be non-empty")
        return self._post(given, document={**self.new_file(content), "file_name": name})

    def _chat_of(self, given):
        chat_id = int(given["chat_id"])
        if chat_id in self.moved:
            upgraded = "Bad Request: group chat was upgraded to a supergroup chat"
            raise Failure(400, upgraded, migrate_to_chat_id=self.moved[chat_id])
        if chat_id not in self.chats:
            raise Failure(400, "Bad Request: chat not found")
        return chat_id

    def _post(self, given, **content):
        chat_id, fault = self._chat_of(given), self.next_fault()
        # A direct chat may have one a second, and short bursts.
        recent = [each for each in self.sent[chat_id] if each["date"] > time.time() - 59]
        if fault == "rate-limit" or len(recent) >= (20 if chat_id < 0 else 60):
            raise Failure(429, "Too Many Requests: retry after 1", retry_after=1)
        message = self.new_message(chat_id, **content, **{"from": BOT})
        self.sent[chat_id].append({**message, "given": given})
        if fault == "no-answer":
            raise Dropped
        return message


def _fields_of(request):
    kind = request.headers.get("Content-Type", "")
    if not kind.startswith("multipart/"):
        return dict(parse_qsl(request.body.decode()))
    head = f"Content-Type: {kind}\r\n\r\n".encode()
    fields = {}
    for part in message_from_bytes(head + request.body, policy=policy.HTTP).iter_parts():
        name, content = part.get_filename(), part.get_payload(decode=True)
        field = part.get_param("name", header="Content-Disposition")
        fields[field] = (name, content) if name else content.decode()
    return fields
