"""People and rooms on the real Synapse. The bot reaches it through a proxy that makes faults."""

import re
import threading
from contextlib import suppress
from http.client import HTTPException
from urllib.parse import parse_qsl, unquote, urlsplit

from pactive_core.channel_rig import ChannelRig, Post
from support.channels.http_service import Dropped, HttpService
from support.channels.synapse import CLIENT, Account, shared

WRONG_TOKEN = "syt_bWFkZS11cA_madeUpTokenThatIsRefused_000000"
_CLASS = "pactive_adapters.channels.matrix.MatrixChannel"
_TOO_FAST = {"errcode": "M_LIMIT_EXCEEDED", "error": "Too Many Requests", "retry_after_ms": 500}


class MatrixRig(HttpService, ChannelRig):
    """An account with the chat's name founds it, and invites the bot, which has to join."""

    channel = "matrix"
    constants = {f"{_CLASS}.poll_seconds": 1, f"{_CLASS}.request_seconds": 10}

    def __init__(self, server=None):
        super().__init__()
        self.server = server or shared()
        self.bot = Account(self.server, "bot")
        self.broken = {}
        """The status that a request gets in place of Synapse's answer, by a part of its path."""
        self._people, self._rooms, self._joined, self._said = {}, {}, set(), {}
        self._repeats, self._typing, self._unanswered = [], set(), None
        self._next_batch, self._passed, self._acknowledged = None, set(), set()

    def options(self):
        return {"url": self.url}

    def env(self, *, valid=True):
        return {"MATRIX_ACCESS_TOKEN": self.bot.token if valid else WRONG_TOKEN}

    def secrets(self):
        return [self.bot.token, WRONG_TOKEN]

    def person(self, name):
        if name not in self._people:
            self._people[name] = Account(self.server, re.sub(r"\W", "", name))
        return self._people[name]

    def sender(self, person):
        return self.person(person).id

    def room(self, chat):
        if chat not in self._rooms:
            self._rooms[chat] = self.person(chat).new_room(self.bot)
        return self._rooms[chat]

    def say(self, person, chat, text, *, reply_to=None, file=None, as_bot=False):
        author, room = self.person(person), self.room(chat)
        if person != chat and (person, chat) not in self._joined:
            author.join(room)
            self._joined.add((person, chat))
        content = {"msgtype": "m.notice" if as_bot else "m.text", "body": text}
        if person != chat:
            content |= {"body": f"{self.bot.id}: {text}", "m.mentions": {"user_ids": [self.bot.id]}}
        if file:
            content |= {"msgtype": "m.file", "filename": file[0], "url": author.upload(file[1])}
            content |= {"body": content["body"] or file[0], "info": {"size": len(file[1])}}
        if reply_to:
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": reply_to.id}}
        self._said[handle := author.send(room, content)] = author, room
        return handle

    def repeat(self, handle):
        author, room = self._said[handle]
        event = author.call("GET", f"/rooms/{room}/event/{handle}")
        with self.changed:
            self._acknowledged.discard(handle)
            self._repeats.append({room: {"timeline": {"events": [event]}}})
            self.changed.notify_all()

    def is_acknowledged(self, handle):
        return handle in self._acknowledged

    def sent(self, chat):
        """The bot's messages, as events."""
        events = self.person(chat).events(self.room(chat))
        return [e for e in events if (e["sender"], e["type"]) == (self.bot.id, "m.room.message")]

    def posts(self, chat):
        return [
            Post(event["event_id"], content["body"], file and self.person(chat).download(file))
            for event in self.sent(chat)
            for content in [event["content"]]
            for file in [content.get("url")]
        ]

    def saw_typing(self, chat):
        return self.room(chat) in self._typing

    def answer(self, request):
        path = unquote(urlsplit(request.path).path).removeprefix(CLIENT)
        for part, status in self.broken.items():
            if part in path:
                return status, b"broken"
        if path == "/sync":
            return self._sync(request)
        if "/send/" in path:
            return self._send(request)
        status, result = self._forward(request)
        if status == 200 and path.endswith("/messages"):
            self._passed |= {event["event_id"] for event in result["chunk"]}
        if status == 200 and "/typing/" in path:
            self._typing.add(path.split("/")[2])
        return status, result

    def _send(self, request):
        # aiohttp repeats a request once by itself, which would hide the fault from the channel.
        is_repeat, self._unanswered = self._unanswered == request.path, None
        if is_repeat:
            raise Dropped
        if (fault := self.next_fault()) == "rate-limit":
            return 429, _TOO_FAST
        answer = self._forward(request)
        if fault == "no-answer":
            self._unanswered = request.path
            raise Dropped
        return answer

    def _sync(self, request):
        since, answers = dict(parse_qsl(urlsplit(request.path).query)).get("since"), []

        def forward():
            answer = 502, b"Synapse is down"
            with suppress(Dropped):
                answer = self._forward(request)
            with self.changed:
                answers.append(answer)
                self.changed.notify_all()

        with self.changed:
            if since == self._next_batch:
                self._acknowledged |= self._passed
            threading.Thread(target=forward, daemon=True).start()
            self.hold(request, lambda: answers or (since and self._repeats), None)
            status, result = answers[0] if answers else (200, self._repeated(since))
            if status == 200:
                rooms = result.get("rooms", {}).get("join", {}).values()
                self._passed = {e["event_id"] for r in rooms for e in r["timeline"]["events"]}
                self._next_batch = result["next_batch"]
        return status, result

    def _repeated(self, since):
        return {"next_batch": since, "rooms": {"join": self._repeats.pop(0)}}

    def _forward(self, request):
        try:
            return self.server.request(request.command, request.path, request.body, request.headers)
        except (OSError, HTTPException):
            raise Dropped from None
