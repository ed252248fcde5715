"""People and chats on the stand-in for Telegram."""

import re

from pactive_core.channel_rig import ChannelRig, Post
from support.channels.telegram_api import BOT, TOKEN, BotApi, units

WRONG_TOKEN = "7000000001:AAmade-up-token-that-is-refused-here"
_CLASS = "pactive_adapters.channels.telegram.TelegramChannel"


class TelegramRig(BotApi, ChannelRig):
    """A chat's id shows its kind from the start, so a group's name must start with `group`."""

    channel = "telegram"
    constants = {f"{_CLASS}.poll_seconds": 1, f"{_CLASS}.request_seconds": 5}

    def __init__(self):
        super().__init__()
        self._numbers, self._said = {}, {}

    def options(self):
        return {"url": self.url}

    def env(self, *, valid=True):
        return {"TELEGRAM_BOT_TOKEN": TOKEN if valid else WRONG_TOKEN}

    def secrets(self):
        return [token.partition(":")[2] for token in (TOKEN, WRONG_TOKEN)]

    def room(self, chat):
        is_direct = not chat.startswith("group")
        chat_id = self._number(chat) if is_direct else -(10**12) - self._number(chat)
        kind = "private" if is_direct else "supergroup"
        self.chats.setdefault(chat_id, {"id": chat_id, "type": kind})
        return str(chat_id)

    def sender(self, person):
        return str(self._number(person))

    def _number(self, name):
        return self._numbers.setdefault(name, 1000 + len(self._numbers))

    def message(self, person, chat, **fields):
        """A message as Telegram gives it, which is not delivered until it is pushed."""
        author = {"id": int(self.sender(person)), "is_bot": False, "first_name": person}
        with self.changed:
            return self.new_message(int(self.room(chat)), **{"from": author, **fields})

    def say(self, person, chat, text, *, reply_to=None, file=None, as_bot=False):
        message = self.message(person, chat)
        message["from"]["is_bot"] = as_bot
        text = text if chat == person else f"@{BOT['username']} {text}"
        if text and file:
            message |= {"caption": text, "caption_entities": entities_in(text)}
        elif text:
            message |= {"text": text, "entities": entities_in(text)}
        if file:
            message["document"] = {**self.new_file(file[1]), "file_name": file[0]}
        if reply_to:
            (post,) = (each for each in self._sent_to(chat) if _id_of(each) == reply_to.id)
            message["reply_to_message"] = {k: v for k, v in post.items() if k != "given"}
        self._said[handle := _id_of(message)] = message
        self.repeat(handle)
        return handle

    def repeat(self, handle):
        self.push(message=self._said[handle])

    def is_acknowledged(self, handle):
        return all(each.get("message") is not self._said[handle] for each in self.updates)

    def posts(self, chat):
        return [
            Post(_id_of(each), file["file_name"], self.files[file["file_id"]])
            if (file := each.get("document"))
            else Post(_id_of(each), each["text"])
            for each in self._sent_to(chat)
        ]

    def saw_typing(self, chat):
        return int(self.room(chat)) in self.typing

    def _sent_to(self, chat):
        return list(self.sent[int(self.room(chat))])


def entities_in(text):
    """The commands and mentions that Telegram finds in a text."""
    return [
        {
            "type": "bot_command" if match[0].startswith("/") else "mention",
            "offset": units(text[: match.start()]),
            "length": units(match[0]),
        }
        for match in re.finditer(r"(?<![\w/<>])(/\w+(@\w+)?|@\w+)", text, re.ASCII)
    ]


def _id_of(message):
    return f"{BOT['id']}:{message['chat']['id']}:{message['message_id']}"
