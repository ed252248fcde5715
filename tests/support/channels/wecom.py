"""A stand-in for WeCom's websocket for intelligent robots, and the store of their files."""

import json
from base64 import b64decode, b64encode
from contextlib import suppress
from hashlib import md5
from secrets import token_bytes
from urllib.parse import quote
from uuid import uuid4

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from websockets import ConnectionClosed

from support.channels.websocket_service import Answer, TooFast, WebSocketService

INVALID = 40058


class WeComRig(WebSocketService):
    channel = "wecom"
    variables = ("WECOM_BOT_ID", "WECOM_BOT_SECRET")
    rates = ((30, 60), (1000, 3600))
    redelivers = False
    has_bots = False
    has_one_connection = True

    def __init__(self):
        super().__init__()
        self._known_rooms, self._uploads = set(), {}

    def options(self):
        return {"url": self.socket_url}

    def room(self, chat):
        return f"user:{self.sender(chat)}" if chat in self.people else f"wr{chat}"

    def sender(self, person):
        self.people.add(person)
        return f"id-{person}"

    def say(self, person, chat, text, *, reply_to=None, file=None, as_bot=False, **fields):
        """`fields` replace those of the message."""
        message = {
            "msgid": uuid4().hex,
            "aibotid": self.app_id,
            "chattype": "single" if chat == person else "group",
            "from": {"userid": self.sender(person)},
            "response_url": f"{self.http_url}/response?response_code={self.new_secret()}",
        }
        content = {"msgtype": "text", "text": {"content": text}}
        if chat != person:
            message["chatid"], content["text"]["content"] = self.room(chat), f"@Helper {text}"
        if reply_to:
            message["quote"] = {"msgtype": "text", "text": {"content": reply_to.text}}
        if file and text:
            items = [content, {"msgtype": "image", "image": self.store(*file)}]
            content = {"msgtype": "mixed", "mixed": {"msg_item": items}}
        elif file:
            content = {"msgtype": "file", "file": self.store(*file)}
        self._known_rooms.add(self.room(chat))
        return self.push(message["msgid"], message | content | fields)

    def store(self, name, content):
        """Encrypt a file, and return what a message says of it."""
        key, pad = token_bytes(32), 32 - len(content) % 32
        encryptor = Cipher(algorithms.AES(key), modes.CBC(key[:16])).encryptor()
        self.files[sign := self.new_secret()] = name, encryptor.update(content + bytes([pad]) * pad)
        return {"url": f"{self.http_url}/file?sign={sign}", "aeskey": b64encode(key).decode()[:43]}

    def on_request(self, request):
        if request.query["sign"] not in self.files:
            return Answer(b"", 403)
        name, content = self.files[request.query["sign"]]
        return Answer(content, 200, {"Content-Disposition": f"attachment; filename={quote(name)}"})

    def admits(self, query):
        return True

    def on_open(self, connection):
        pass

    def frames(self, handle):
        return [_push("aibot_msg_callback", self.messages[handle])]

    def on_frame(self, connection, frame):
        command = json.loads(frame)
        name, body = command["cmd"], command.get("body")
        if name in self.next_answers:
            result = self.next_answers.pop(name)
        elif name == "aibot_subscribe":
            result = (
                {} if (body["bot_id"], body["secret"]) == (self.app_id, self.secret) else 853000
            )
        else:
            result = self._carry_out(name, body) if connection in self.sockets else 846609
        code = result if isinstance(result, int) else 0
        words = "refused, hint: [1], from ip: 127.0.0.1" if code else "ok"
        answer = {"headers": command["headers"], "errcode": code, "errmsg": words}
        connection.send(json.dumps(answer | {"body": result} if result and not code else answer))
        if name == "aibot_subscribe" and not code:
            self._displace()
            self.subscribe(connection)

    def _displace(self):
        event = {"msgtype": "event", "event": {"eventtype": "disconnected_event"}}
        while self.sockets:
            with suppress(ConnectionClosed):
                self.sockets.pop().send(_push("aibot_event_callback", event))

    def _carry_out(self, name, body):
        """Return the body of the answer, or an error code."""
        match name:
            case "ping":
                self.heartbeats += 1
                return {}
            case "aibot_send_msg":
                return self._send(body)
            case "aibot_upload_media_init" if 5 <= body["total_size"] <= 20 << 20:
                self._uploads[upload_id := uuid4().hex] = body, {}
                return {"upload_id": upload_id}
            case "aibot_upload_media_chunk" if len(b64decode(body["base64_data"])) <= 512 << 10:
                _, chunks = self._uploads[body["upload_id"]]
                chunks[body["chunk_index"]] = b64decode(body["base64_data"])
                return {}
            case "aibot_upload_media_finish":
                begun, chunks = self._uploads.pop(body["upload_id"])
                content = b"".join(chunks[n] for n in range(begun["total_chunks"]))
                if md5(content).hexdigest() == begun["md5"]:
                    self.files[media_id := uuid4().hex] = begun["filename"], content
                    return {"type": "file", "media_id": media_id}
        return INVALID

    def _send(self, body):
        room, kind = body["chatid"], body.get("chat_type")
        if kind == 1 or (not kind and room not in self._known_rooms):
            room = f"user:{room}"
        if room not in self._known_rooms:
            return 846607  # The code for too many is also that for a chat where nobody has written.
        try:
            if body["msgtype"] == "file":
                self.post(room, None, *self.files[body["file"]["media_id"]])
            elif 0 < len(body["markdown"]["content"].encode()) <= 20_480:
                self.post(room, None, body["markdown"]["content"])
            else:
                return INVALID
        except TooFast:
            return 846607
        return {}


def _push(name, body):
    return json.dumps({"cmd": name, "headers": {"req_id": uuid4().hex}, "body": body})
