"""A chat message's content, as its sender may shape it. The first line names the service.

A message that cannot be read would come again at each connection, and hold up all later ones.
"""

import json
from types import SimpleNamespace

import msgspec
from telegram import User

from fuzz.varying import as_lines, vary_story
from pactive_adapters.channels.dingtalk import messages as dingtalk
from pactive_adapters.channels.feishu import messages as feishu
from pactive_adapters.channels.matrix import events as matrix
from pactive_adapters.channels.telegram import updates as telegram
from pactive_adapters.channels.telegram.api import Api
from pactive_adapters.channels.wecom import messages as wecom
from pactive_core.adapter import mended_json

WORDS = ["@our_bot", "@bot:here", "@_user_1", "m.replace", "text_link", "mention", "mixed", "🙂"]
KEYS = ["caption", "caption_entities", "m.relates_to", "recognition", "files", "sender"]


def _telegram(content):
    sender = {"id": 7, "is_bot": False, "first_name": "A"}
    given = {"message_id": 1, "date": 0, "chat": {"id": -5, "type": "group"}, "from": sender}
    content = {key: content[key] for key in content.keys() - {"sender_chat", "is_topic_message"}}
    update, bot = {"message": content | given}, User(1, "Bot", True, username="our_bot")
    return [*telegram._messages_in(update, bot, Api("", "1:x", 1))]


def _matrix(content):
    event = {"type": "m.room.message", "event_id": "$1", "sender": "7", "content": content}
    api = SimpleNamespace(download=print)
    session = SimpleNamespace(look_up=lambda request: None, readers=lambda room: set(), api=api)
    return [*matrix.Reader(session, "@bot:here").messages("-5", [SimpleNamespace(source=event)])]


def _dingtalk(content):
    given = {"msgId": "1", "conversationId": "-5", "conversationType": "2", "senderStaffId": "7"}
    text = {"content": "hi", "repliedMsg": {"content": content}}
    own = {"msgtype": str(content.get("kind")), "text": text, "content": content}
    return [dingtalk.read_message(json.dumps(own | given), print)]


def _feishu(content):
    message = {"message_id": "1", "chat_id": "-5", "chat_type": "group"}
    message |= {"message_type": str(content.get("kind")), "content": json.dumps(content)}
    message["mentions"] = [{"key": "@_user_1", "id": {"open_id": "bot"}}]
    event = {"sender": {"sender_type": "user", "sender_id": {"open_id": "7"}}, "message": message}
    payload = {"header": {"event_type": "im.message.receive_v1"}, "event": event}
    return [feishu.Reader(SimpleNamespace(download=print), "bot").read(json.dumps(payload))]


def _wecom(content):
    given = {"msgid": "1", "chattype": "group", "chatid": "-5", "from": {"userid": "7"}}
    own = content | {"msgtype": str(content.get("msgtype")), "quote": content}
    return [wecom.read_message(own | given, 1)]


READERS = {each.__name__[1:]: each for each in (_telegram, _matrix, _dingtalk, _feishu, _wecom)}


def seeds():
    link = {"type": "text_link", "offset": 0, "length": 11, "url": "https://example.com"}
    entities = [link, {"type": "mention", "offset": 0, "length": 8}]
    file = {"file_id": "f", "file_unique_id": "f", "width": 1, "height": 1}
    pill = '<a href="https://matrix.to/#/@bot:here">Bot</a>: hi'
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": "$0"}}}
    nodes = [{"tag": "at", "user_id": "@_user_1"}, {"tag": "img", "image_key": "k"}]
    text = {"msgtype": "text", "text": {"content": "@bot hi"}}
    items = [text, {"msgtype": "image", "image": {"url": "u", "aeskey": "k"}}]
    stories = [
        ["telegram", {"text": "@our_bot 🙂🙂 /status", "entities": entities}],
        ["telegram", {"caption": "see", "photo": [file]}],
        ["matrix", {"msgtype": "m.text", "body": "Bot: hi", "formatted_body": pill} | reply],
        ["matrix", {"msgtype": "m.file", "body": "a", "url": "mxc://h/a", "info": {"size": 1}}],
        ["dingtalk", {"kind": "richText", "richText": [{"text": "see"}, {"downloadCode": "c"}]}],
        ["feishu", {"kind": "text", "text": "@_user_1 hi"}],
        ["feishu", {"kind": "post", "title": "See", "content": [nodes]}],
        ["wecom", {"msgtype": "mixed", "mixed": {"msg_item": items}}],
    ]
    return [f"{name}\n".encode() + as_lines([content]) for name, content in stories]


def vary(data, random):
    return vary_story(data, random, WORDS, KEYS)


def check(data, folder):
    name, *lines = data.split(b"\n")
    if not (read := READERS.get(name.decode(errors="replace"))):
        return
    for line in lines:
        try:
            content = msgspec.json.decode(mended_json(line), type=dict)
        except (ValueError, RecursionError):
            continue  # The service itself writes the JSON.
        for message in read(content):
            where = message.sender, message.room, message.is_direct
            assert where == ("7", "-5", False), "the content chose its own sender or room"
            words = message.text, message.quote, *(file.name for file in message.attachments)
            assert all(isinstance(each, str) for each in words)
