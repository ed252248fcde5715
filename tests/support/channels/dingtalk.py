"""A stand-in for DingTalk's Stream gateway and its API for bots."""

import json
from uuid import uuid4

from support.channels.websocket_service import Answer, TooFast, WebSocketService

TOPIC = "/v1.0/im/bot/messages/get"
BOT, CORP = "$:LWCP_v1:$bot", "ding-corp"


def error(code, status=400, message="refused"):
    return Answer({"code": code, "message": message, "requestid": uuid4().hex}, status)


class DingTalkRig(WebSocketService):
    """It repeats what was not acknowledged, as users report. The maker promises no such thing."""

    channel = "dingtalk"
    variables = ("DINGTALK_CLIENT_ID", "DINGTALK_CLIENT_SECRET")
    rates = ((20, 60),)
    has_bots = False

    def __init__(self):
        super().__init__()
        self.answers = {}
        """The data of each answer to a frame, by the frame's id."""
        self._frames = {}

    def room(self, chat):
        return f"user:{self.sender(chat)}" if chat in self.people else f"cid{chat}/+=="

    def sender(self, person):
        self.people.add(person)
        return f"staff-{person}"

    def say(self, person, chat, text, *, reply_to=None, file=None, as_bot=False, **fields):
        """`fields` replace those of the message."""
        message = {
            "msgId": f"msg{uuid4().hex}==",
            "conversationId": f"cid{chat}/+==",
            "conversationType": "1" if chat == person else "2",
            "senderId": f"$:LWCP_v1:${person}",
            "senderStaffId": self.sender(person),
            "senderNick": person,
            "senderCorpId": CORP,
            "chatbotCorpId": CORP,
            "chatbotUserId": BOT,
            "robotCode": self.app_id,
            "sessionWebhook": f"{self.http_url}/robot/sendBySession?session={self.new_secret()}",
            "msgtype": "text",
            "text": {"content": text if chat == person else f" {text}"},
        }
        if chat != person:
            message |= {"isInAtList": True, "atUsers": [{"dingtalkId": BOT}]}
        if reply_to:
            replied = {"msgId": "msg-other", "senderId": BOT, "content": {"text": reply_to.text}}
            message["text"] |= {"isReplyMsg": True, "repliedMsg": replied}
            message["originalProcessQueryKey"] = reply_to.id
        if file:
            content = {"downloadCode": self.store(file[1]), "fileName": file[0]}
            message |= {"msgtype": "file", "content": content, "text": None}
            if text:
                message |= {
                    "msgtype": "richText",
                    "content": {"richText": [{"text": text}, content]},
                }
        message = {name: value for name, value in (message | fields).items() if value is not None}
        return self.push(message["msgId"], message)

    def store(self, content):
        self.files[code := self.new_secret()] = content
        return code

    def system(self, topic, data):
        """Send a system frame, and return its id. After `disconnect` that socket gets no more."""
        with self.lock:
            connection = self.sockets.pop() if topic == "disconnect" else self.sockets[-1]
            connection.send(_frame("SYSTEM", topic, frame_id := uuid4().hex, data))
        return frame_id

    def frames(self, handle):
        self._frames[frame_id := uuid4().hex] = handle
        return [_frame("CALLBACK", TOPIC, frame_id, self.messages[handle])]

    def on_frame(self, connection, frame):
        answer = json.loads(frame)
        frame_id = answer["headers"]["messageId"]
        self.answers[frame_id] = json.loads(answer["data"])
        if answer["code"] == 200 and isinstance(frame, str):
            self.acknowledge(self._frames.get(frame_id))

    def on_request(self, request):
        match request.path.split("/")[1:]:
            case ["v1.0", "gateway", "connections", "open"]:
                return self._open_gateway(request.json)
            case ["v1.0", "oauth2", "accessToken"]:
                if request.json != {"appKey": self.app_id, "appSecret": self.secret}:
                    return error("invalidClientIdOrSecret")
                return Answer({"accessToken": self.new_secret(self.tokens), "expireIn": 7200})
            case ["v1.0", "robot", *call]:
                if request.headers["x-acs-dingtalk-access-token"] not in self.tokens:
                    return error("InvalidAuthentication")
                return self._as_bot("/".join(call), request.json)
            case ["media", "upload"]:
                if request.query["access_token"] not in self.tokens:
                    return Answer({"errcode": 40014, "errmsg": "invalid access_token"})
                if not 0 < len(content := request.form["media"]) <= 20 << 20:
                    return Answer({"errcode": 40006, "errmsg": "invalid file size"})
                return Answer({"errcode": 0, "media_id": self.store(content)})
            case ["files", code] if code in self.files:
                return Answer(self.files[code])
        return error("InvalidAction.NotFound", 404)

    def _open_gateway(self, body):
        if (body["clientId"], body["clientSecret"]) != (self.app_id, self.secret):
            return error("authFailed", 401)
        if {"type": "CALLBACK", "topic": TOPIC} not in body["subscriptions"]:
            return error("invalidParameter")
        ticket = self.new_secret(self.tickets)
        return Answer({"endpoint": f"{self.socket_url}/connect", "ticket": ticket})

    def _as_bot(self, call, body):
        if body["robotCode"] != self.app_id:
            return error("invalidParameter.robotCode.notExsit")
        if call == "messageFiles/download":
            return Answer({"downloadUrl": f"{self.http_url}/files/{body['downloadCode']}"})
        if call == "oToMessages/batchSend":
            (staff_id,) = body["userIds"]
            if not staff_id.startswith("staff-"):
                return Answer({"processQueryKey": "none", "invalidStaffIdList": [staff_id]})
            self.people.add(staff_id.removeprefix("staff-"))
            return self._send(f"user:{staff_id}", body)
        chat = body["openConversationId"].removeprefix("cid").removesuffix("/+==")
        if self.room(chat) != body["openConversationId"]:  # A direct chat's id is no address.
            return error("invalid.openConversationId")
        return self._send(self.room(chat), body)

    def _send(self, room, body):
        if len(body["msgParam"].encode()) > 15_000:
            return error("invalidParameter.msgParam.tooLong")
        values, key = json.loads(body["msgParam"]), f"{uuid4().hex}="
        try:
            if body["msgKey"] == "sampleFile":
                self.post(room, key, values["fileName"], self.files[values["mediaId"]])
            elif body["msgKey"] == "sampleMarkdown" and values["title"] and values["text"]:
                self.post(room, key, values["text"])
            else:
                return error("invalidParameter.msgParam.invalid")
        except TooFast:
            return error("send.too.fast")
        return Answer({"processQueryKey": key})


def _frame(kind, topic, frame_id, data):
    headers = {"contentType": "application/json", "messageId": frame_id, "topic": topic}
    return json.dumps(
        {"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)}
    )
