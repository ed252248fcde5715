"""Polls for updates, and reads each as a `Message`."""

import re
from collections.abc import Iterator
from functools import partial
from math import ceil
from typing import Any

import telegram
from telegram import Bot, MessageEntity, User

from pactive_adapters.channels.blocking import Stop
from pactive_adapters.channels.telegram.api import Api
from pactive_core.adapter import Attachment, Message, Receiver

_KINDS = ("message", "edited_message", "channel_post")
_FILES = {
    "document": "document",
    "photo": "photo.jpg",
    "voice": "voice.ogg",
    "audio": "audio",
    "video": "video.mp4",
    "video_note": "video.mp4",
}
"""The fields that hold a file, each with a name for a file that has none."""
_UNREADABLE = ("checklist", "contact", "dice", "game", "location", "poll", "story")


def listen(api: Api, receiver: Receiver, stop: Stop, poll_seconds: float) -> None:
    """Pass on each message. Telegram keeps an update until a request has a higher offset."""
    with api.connected(stop) as connection:
        account = connection.call(Bot.get_me, api.seconds)
        # The first request does not wait. It shows whether a webhook takes the messages.
        updates = connection.call(partial(_poll, None, 0), api.seconds)
        while True:
            receiver.connected()
            for update in updates:
                for message in _messages_in(update, account, api):
                    receiver.receive(message)
            # An old offset is not kept, since ids start anew after a quiet week.
            offset = updates[-1]["update_id"] + 1 if updates else None
            wait = ceil(poll_seconds)
            updates = connection.call(partial(_poll, offset, wait), wait + api.seconds)


async def _poll(offset: int | None, wait: int, bot: Bot) -> list[dict[str, Any]]:
    """Return raw updates. `Bot.get_updates` fails for good on one that the SDK cannot parse."""
    asked = {"offset": offset, "timeout": wait, "allowed_updates": _KINDS}
    # Telegram ignores the case, and the SDK warns of the usual spelling.
    updates: list[dict[str, Any]] = await bot.do_api_request("getupdates", asked)
    return updates


def _messages_in(update: dict[str, Any], account: User, api: Api) -> Iterator[Message]:
    """Yield the update's message, unless it only says that someone joined, or the like."""
    for raw in filter(None, map(update.get, _KINDS)):
        given, unreadable = _parsed(raw, account)
        text, is_named = _text_of(given, account)
        attachments = tuple(_attachments_of(given, api))
        message_id = api.id_of(given)
        if "edited_message" in update:
            if not text:  # A live location, for one, is edited all the time.
                continue
            message_id += f":{raw.get('edit_date')}"
            text, attachments, unreadable = "", (), "it is an edit, and only new messages are read"
        if not (text or is_named or attachments or unreadable):
            continue
        answered = given.reply_to_message
        if answered and answered.forum_topic_created:  # All in a topic replies to its start.
            answered = None
        topic = f":{given.message_thread_id}" if given.is_topic_message else ""
        author = given.sender_chat or given.from_user
        yield Message(
            id=message_id,
            room=f"{given.chat_id}{topic}",
            text=text,
            sender=str(author.id) if author else None,
            is_direct=given.chat.type == "private",
            mention=is_named or bool(answered and answered.from_user == account),
            is_from_person=_is_from_person(raw),
            reply_to=api.id_of(answered) if answered else None,
            quote=(answered.text or answered.caption or "") if answered else "",
            attachments=attachments,
            unreadable=unreadable,
        )


def _parsed(raw: dict[str, Any], account: User) -> tuple[telegram.Message, str | None]:
    """Return the message, or as much as addresses it, and why its content cannot be had."""
    try:
        given = telegram.Message.de_json(raw)
        # A fault that came only later would end each connection, and the update would come again.
        _text_of(given, account)
    except (TypeError, KeyError, ValueError, AttributeError):
        kept = ("message_id", "date", "chat", "from", "message_thread_id", "is_topic_message")
        bare = telegram.Message.de_json({key: raw[key] for key in kept if key in raw})
        return bare, "this version of python-telegram-bot cannot parse it"
    kind = next((kind for kind in _UNREADABLE if kind in raw), None)
    return given, kind and f"it is of the kind '{kind}'"


def _is_from_person(raw: dict[str, Any]) -> bool:
    """A channel and an anonymous admin write as a chat. The other two pass on foreign text."""
    marks = {"sender_chat", "forward_origin", "via_bot"}
    return "from" in raw and not raw["from"]["is_bot"] and marks.isdisjoint(raw)


def _text_of(given: telegram.Message, account: User) -> tuple[str, bool]:
    """Return the text, with hidden links and without the bot's name, and whether it had that."""
    text = given.text or given.caption or (given.sticker and given.sticker.emoji) or ""
    units = bytearray(text.encode("utf-16-le"))  # Offsets count UTF-16 units.
    is_named = False
    entities = {**given.parse_entities(), **given.parse_caption_entities()}
    for entity in sorted(entities, key=lambda entity: -entity.offset):
        shown = entities[entity]
        if entity.type == MessageEntity.TEXT_LINK:
            wanted = f"{shown} ({entity.url})"
        elif entity.type == MessageEntity.TEXT_MENTION and entity.user == account:
            wanted, is_named = "", True
        elif entity.type in (MessageEntity.MENTION, MessageEntity.BOT_COMMAND):
            wanted = re.sub(f"@{account.username}$", "", shown, flags=re.IGNORECASE)
            is_named |= wanted != shown
        else:
            continue
        units[2 * entity.offset : 2 * (entity.offset + entity.length)] = wanted.encode("utf-16-le")
    return units.decode("utf-16-le").strip(), is_named


def _attachments_of(given: telegram.Message, api: Api) -> Iterator[Attachment]:
    for kind, unnamed in _FILES.items():
        if found := getattr(given, kind):
            file = max(found, key=lambda size: size.width) if kind == "photo" else found
            name = getattr(file, "file_name", None) or unnamed
            yield Attachment(name, partial(api.download, file.file_id), file.file_size)
