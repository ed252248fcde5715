"""A stand-in for Feishu's long connection and its API for messages."""

import json
from uuid import uuid4

from pactive_adapters.channels.feishu.frames import decode, encode, read_frame
from support.channels.websocket_service import Answer, TooFast, WebSocketService

BOT, SERVICE = "ou_bot", 33554678
PART_BYTES = 4096


def error(code, status=400, **headers):
    return Answer({"code": code, "msg": "refused"}, status, headers)


def done(**data):
    return Answer({"code": 0, "msg": "success", "data": data})


def mention(number, open_id, name):
    return {"key": f"@_user_{number}", "id": {"open_id": open_id, "user_id": None}, "name": name}


class FeishuRig(WebSocketService):
    channel = "feishu"
    variables = ("FEISHU_APP_ID", "FEISHU_APP_SECRET")
    rates = ((5, 1),)

    def __init__(self):
        super().__init__()
        self.reactions = {}
        """The message of each reaction that is shown, by the reaction's id."""
        self._typing, self._frames, self._by_uuid, self._history = set(), {}, {}, {}

    def room(self, chat):
        return f"oc_{chat}"

    def sender(self, person):
        return f"ou_{person}"

    def saw_typing(self, chat):
        return self.room(chat) in self._typing

    def say(self, person, chat, text, *, reply_to=None, file=None, as_bot=False, **fields):
        """`fields` replace those of the message. Its `content` is given as a dict."""
        message = {
            "message_id": f"om_{uuid4().hex}",
            "chat_id": self.room(chat),
            "chat_type": "p2p" if chat == person else "group",
            "message_type": "text",
            "content": {"text": text if chat == person else f"@_user_1 {text}"},
        }
        if chat != person:
            message["mentions"] = [mention(1, BOT, "Helper")]
        if reply_to:
            message["parent_id"] = reply_to.id
        if file:
            content = {"file_key": self.store(file[1]), "file_name": file[0]}
            message |= {"message_type": "file", "content": content}
            if text:
                rich = {"content": [[{"tag": "text", "text": text}]], "files": [content]}
                message |= {"message_type": "post", "content": rich}
        message |= fields
        message["content"] = json.dumps(message["content"])
        open_id, message_id = self.sender(person), message["message_id"]
        sender = {"sender_type": "bot" if as_bot else "user", "sender_id": {"open_id": open_id}}
        self._remember(message_id, open_id, message["message_type"], message["content"])
        header = {"event_type": "im.message.receive_v1", "app_id": self.app_id}
        event = {"sender": sender, "message": message}
        return self.push(message_id, {"schema": "2.0", "header": header, "event": event})

    def store(self, content, kind="file"):
        self.files[key := f"{kind}_{uuid4().hex}"] = content
        return key

    def frames(self, handle):
        """A large event goes in parts, last first. Each push has an event id of its own."""
        self._frames[frame_id := uuid4().hex] = handle
        self.messages[handle]["header"]["event_id"] = frame_id
        whole = json.dumps(self.messages[handle], ensure_ascii=False).encode()
        parts = [whole[at : at + PART_BYTES] for at in range(0, len(whole), PART_BYTES)]
        headers = {"type": "event", "message_id": frame_id, "trace_id": "t", "sum": len(parts)}
        return [_frame(1, headers | {"seq": n}, part) for n, part in enumerate(parts)][::-1]

    def on_frame(self, connection, frame):
        fields, (headers, payload, _) = dict(decode(frame)), read_frame(frame)
        assert fields.keys() >= {1, 2, 3, 4}, "a required field is missing"
        assert fields[3] == SERVICE
        if headers["type"] == "ping":
            self.heartbeats += 1
            connection.send(_frame(0, {"type": "pong"}, b""))
        elif json.loads(payload)["code"] == 200:
            self.acknowledge(self._frames[headers["message_id"]])

    def on_request(self, request):
        if request.path == "/callback/ws/endpoint":
            if request.json != {"AppID": self.app_id, "AppSecret": self.secret}:
                return error(1000040345, 200)
            query = f"device_id=1&service_id={SERVICE}&ticket={self.new_secret(self.tickets)}"
            return done(URL=f"{self.socket_url}/ws/v2?{query}", ClientConfig={"PingInterval": 90})
        if request.path == "/open-apis/auth/v3/tenant_access_token/internal":
            if request.json != {"app_id": self.app_id, "app_secret": self.secret}:
                return error(10014, 200)
            token = self.new_secret(self.tokens)
            return Answer({"code": 0, "tenant_access_token": token, "expire": 7200})
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return error(99991663)
        if request.path == "/open-apis/bot/v3/info":
            return Answer({"code": 0, "bot": {"open_id": BOT, "app_name": "Helper"}})
        return self._messaging(request)

    def _messaging(self, request):
        match request.method, *request.path.removeprefix("/open-apis/im/v1/").split("/"):
            case "POST", "messages" if request.query == {"receive_id_type": "chat_id"}:
                return error(230025) if len(request.body) > 30_000 else self._send(request.json)
            case "POST", "files" if 0 < len((form := request.form)["file"]) <= 30 << 20:
                key = self.store(form["file"])
                self.files[key, "name"] = form["file_name"].decode()
                return done(file_key=key)
            case "GET", "messages", message_id if message_id in self._history:
                return done(items=[self._history[message_id]])
            case "GET", "messages", _, "resources", key if key.startswith(request.query["type"]):
                return Answer(self.files[key]) if key in self.files else error(234003)
            case "POST", "messages", message_id, "reactions" if message_id in self.messages:
                self._typing.add(self.messages[message_id]["event"]["message"]["chat_id"])
                self.reactions[reaction_id := uuid4().hex] = message_id
                return done(reaction_id=reaction_id)
            case "DELETE", "messages", _, "reactions", reaction_id:
                del self.reactions[reaction_id]
                return done()
        return error(230001)

    def _send(self, body):
        key, room, content = body.get("uuid"), body["receive_id"], json.loads(body["content"])
        if key in self._by_uuid:
            return done(message_id=self._by_uuid[key])
        if len(key or "") > 50 or not room.startswith("oc_"):
            return error(230001)
        message_id = f"om_{uuid4().hex}"
        if body["msg_type"] == "file":
            shown = self.files[content["file_key"], "name"], self.files[content["file_key"]]
        else:
            content = content["zh_cn"]
            shown = ("\n".join(node["text"] for line in content["content"] for node in line),)
        self._remember(message_id, self.app_id, body["msg_type"], json.dumps(content))
        if key:
            self._by_uuid[key] = message_id
        try:
            self.post(room, message_id, *shown)
        except TooFast:
            self._by_uuid.pop(key, None)
            return error(230020)
        return done(message_id=message_id)

    def _remember(self, message_id, sender, kind, content):
        self._history[message_id] = {
            "msg_type": kind,
            "sender": {"id": sender, "sender_type": "app" if sender == self.app_id else "user"},
            "body": {"content": content},
        }


def _frame(method, headers, payload):
    pairs = [(5, encode([(1, k.encode()), (2, str(v).encode())])) for k, v in headers.items()]
    return encode([(1, 7), (2, 2**63 + 5), (3, SERVICE), (4, method), *pairs, (8, payload)])
