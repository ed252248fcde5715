"""What is particular to Telegram. Its SDK runs against the stand-in."""

import logging
import subprocess
import sys

import pytest

from pactive_adapters.channels.telegram import TelegramChannel
from pactive_core import InvalidValue
from pactive_core.adapter import LoginRefused, Refused, Upload
from support.channels.listening import listening
from support.channels.telegram import TelegramRig, entities_in
from support.channels.telegram_api import BOT, TOKEN
from support.channels.webhook import free_port
from support.ledger import wait_for

CHANNEL = {"id": -1005, "type": "channel"}
SOMEONE = {"id": 9, "is_bot": False, "first_name": "someone"}
TOPIC = {"is_topic_message": True, "message_thread_id": 7}


@pytest.fixture
def rig():
    with TelegramRig() as service:
        yield service


@pytest.fixture
def channel(rig):
    return TelegramChannel(rig.options(), rig.env())


@pytest.fixture
def heard(channel):
    with listening(channel) as receiver:
        yield receiver


@pytest.fixture
def deliver(rig, heard):
    def deliver(chat="owner", **fields):
        rig.push(message=rig.message("owner", chat, **fields))
        return heard.next()

    return deliver


def test_the_bots_name_is_taken_out_wherever_it_stands(deliver):
    for written, text, mention in [
        ("/status@pactive_bot", "/status", True),
        ("/cancel@Pactive_Bot r1", "/cancel r1", True),
        ("@pactive_bot /pause", "/pause", True),
        ("\U0001f680\U0001f680 go @pactive_bot", "\U0001f680\U0001f680 go", True),
        ("@pactive_bot", "", True),
        ("/status@other_bot", "/status@other_bot", False),
        ("@pactive_bot2 and a@pactive_bot", "@pactive_bot2 and a@pactive_bot", False),
    ]:
        message = deliver("group", text=written, entities=entities_in(written))

        assert (message.text, message.mention) == (text, mention)


def test_a_link_behind_words_is_kept(deliver):
    link = {"type": "text_link", "offset": 3, "length": 4, "url": "https://example.com/a"}
    name = {"type": "text_mention", "offset": 8, "length": 3, "user": BOT}

    message = deliver("group", text="\U0001f680 this bot", entities=[link, name])

    assert (message.text, message.mention) == ("\U0001f680 this (https://example.com/a)", True)


def test_text_that_a_person_did_not_write_is_not_theirs(rig, heard, deliver):
    origin = {"type": "user", "date": 1, "sender_user": SOMEONE}
    anonymous = {"from": {**SOMEONE, "is_bot": True}, "sender_chat": {"id": -7, "type": "group"}}
    assert deliver(text="/pause").is_from_person

    assert not deliver(text="/pause", forward_origin=origin).is_from_person
    assert not deliver(text="/pause", via_bot=BOT).is_from_person
    admin = deliver("group", text="/pause", **anonymous)
    rig.push(channel_post={"message_id": 1, "date": 1, "chat": CHANNEL, "text": "/pause"})
    post = heard.next()

    assert (admin.sender, admin.is_from_person) == ("-7", False)
    assert (post.room, post.sender, post.is_from_person) == ("-1005", None, False)


def test_a_topic_is_a_room_and_its_start_is_no_reply(rig, channel, deliver):
    start = rig.message("owner", "group", forum_topic_created={"name": "a", "icon_color": 1})

    message = deliver("group", text="hello", reply_to_message={**start, "from": BOT}, **TOPIC)
    channel.send(message.room, "hi", "key")

    assert message.room == f"{rig.room('group')}:7"
    assert (message.reply_to, message.mention) == (None, False)
    assert rig.sent[int(rig.room("group"))][0]["given"]["message_thread_id"] == "7"


def test_a_reply_to_the_bot_is_a_mention_with_its_quote(rig, deliver):
    post = {**rig.message("owner", "group", text="3 failed"), "from": BOT}
    other = rig.message("owner", "group", text="lunch?")

    ours = deliver("group", text="which?", reply_to_message=post, message_thread_id=1)
    theirs = deliver("group", text="yes", reply_to_message=other)

    assert (ours.room, ours.mention, ours.quote) == (rig.room("group"), True, "3 failed")
    assert (theirs.mention, theirs.quote) == (False, "lunch?")


def test_photos_and_voice_come_as_files_with_their_caption(rig, deliver):
    sizes = [{**rig.new_file(b"x" * n), "width": n, "height": n} for n in (90, 800, 320)]
    caption = "@pactive_bot look"

    photo = deliver("group", photo=sizes, caption=caption, caption_entities=entities_in(caption))
    [voice] = deliver(voice={**rig.new_file(b"ogg"), "duration": 1}).attachments

    assert (photo.text, photo.mention) == ("look", True)
    assert [(each.name, each.size) for each in photo.attachments] == [("photo.jpg", 800)]
    assert (voice.name, voice.fetch(100)) == ("voice.ogg", b"ogg")


def test_a_large_file_is_not_read_to_its_end(rig, deliver):
    [large] = deliver(document=rig.new_file(bytes(5_000_000))).attachments
    [too_large] = deliver(document=rig.new_file(bytes(21 << 20))).attachments

    assert 1000 < len(large.fetch(1000)) < 1_000_000
    with pytest.raises(Refused, match="file is too big"):
        too_large.fetch(30 << 20)


def test_what_cannot_be_read_is_named_and_holds_up_nothing(rig, heard, deliver):
    assert "'location'" in deliver(location={"latitude": 1, "longitude": 2}).unreadable
    assert "cannot parse" in deliver(video={"file_id": "with no other field"}).unreadable
    first = deliver(text="delete a")
    rig.push(message=rig.message("owner", "group", new_chat_members=[SOMEONE]))
    edited = {**rig.message("owner", "owner", text="delete b"), "message_id": 3, "edit_date": 5}
    rig.push(edited_message=edited)

    edit = heard.next()

    assert (edit.id, edit.text) == (f"{first.id}:5", "")
    assert "edit" in edit.unreadable


def test_a_message_is_heard_when_update_ids_start_anew(rig, channel, monkeypatch):
    monkeypatch.setattr(TelegramChannel, "poll_seconds", 0)
    with listening(channel) as heard:
        rig.say("owner", "owner", "before")
        heard.next()
        polls = rig.polls
        wait_for(lambda: rig.polls >= polls + 2)
        rig.last_update_id = 3
        rig.say("owner", "owner", "a week later")

        assert heard.next().text == "a week later"


def test_of_two_pollers_one_is_told_to_wait(rig, heard):
    with listening(TelegramChannel(rig.options(), rig.env())) as second:
        fault = wait_for(lambda: [each.fault() for each in (heard, second) if each.end.done()])[0]

    assert "terminated by other getUpdates" in str(fault)
    assert fault.retry_after == 30


def test_a_webhook_is_reported_and_left_alone(rig, channel):
    assert channel.log_in() == "@pactive_bot"
    rig.webhook = "https://example.com/private"

    with pytest.raises(Refused, match="@pactive_bot has a webhook"):
        channel.log_in()
    with listening(channel) as heard:
        assert "webhook is active" in str(heard.fault())
    assert not heard.is_connected


def test_a_post_follows_a_group_that_became_a_supergroup(rig, channel):
    rig.moved[-42] = int(rig.room("group"))

    posted = channel.send_file("-42", Upload("a.txt", "text/plain", b"hello"), "key")

    assert rig.posts("group") == [(posted, "a.txt", b"hello")]


def test_a_post_has_no_preview(rig, channel):
    channel.send(rig.room("owner"), "https://example.com", "key")

    [post] = rig.sent[int(rig.room("owner"))]
    assert post["given"]["link_preview_options"] == '{"is_disabled": true}'


def test_posts_and_downloads_load_the_certificates_no_more(rig, channel, deliver, monkeypatch):
    loads = []
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *given: loads.append(given))

    channel.send(rig.room("owner"), "hello", "key")
    deliver(document=rig.new_file(b"a")).attachments[0].fetch(1)

    assert loads == []


def test_only_a_refusal_that_may_pass_has_a_time(rig, channel):
    down = TelegramChannel({"url": f"http://127.0.0.1:{free_port()}"}, rig.env())
    huge = Upload("a.bin", "application/octet-stream", bytes(50_000_001))
    for post, said, retry_after in [
        (lambda: channel.send("77", "a", "key"), "chat not found", None),
        (lambda: channel.send("@team", "a", "key"), "not a Telegram chat's id", None),
        (lambda: channel.send_file(rig.room("owner"), huge, "key"), "50 MB", None),
        (lambda: down.send("77", "a", "key"), "cannot reach Telegram", 5),
    ]:
        with pytest.raises(Refused, match=said) as refusal:
            post()
        assert refusal.value.retry_after == retry_after


def test_a_gateways_fault_leaves_a_post_in_doubt_and_shows_no_token(rig, channel, caplog):
    rig.answer = lambda request: (502, f"no answer from {request.path}".encode())

    with pytest.raises(ConnectionError, match="Bad Gateway") as fault:
        channel.send("77", "a", "key")

    assert "/bot***/sendMessage" in caplog.text
    assert rig.secrets()[0] not in caplog.text + str(fault.value)


def test_the_libraries_log_no_token_at_any_level(rig, channel, caplog):
    caplog.set_level(logging.DEBUG)
    with listening(channel) as heard:
        rig.say("owner", "owner", "", file=("a.txt", b"a"))
        heard.next().attachments[0].fetch(10)
    with pytest.raises(LoginRefused):
        TelegramChannel(rig.options(), rig.env(valid=False)).log_in()

    assert "/file/bot***/documents" in caplog.text
    assert not [secret for secret in rig.secrets() if secret in caplog.text]


def test_a_token_of_the_wrong_form_is_refused_and_not_shown():
    with pytest.raises(InvalidValue, match="BotFather") as fault:
        TelegramChannel({}, {"TELEGRAM_BOT_TOKEN": f"bot{TOKEN}"})

    assert TOKEN not in str(fault.value)


@pytest.mark.parametrize("name", ["Telegram", "Matrix"])
def test_without_its_extra_a_channel_says_what_to_install(name):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["telegram", "nio", "httpx", "aiohttp", "markdown_it"]))
from pactive_adapters.channels.{name.lower()} import {name}Channel
print({name}Channel.lacks())
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True)

    assert f"the extra pactive[{name.lower()}] is not installed" in said


def test_a_server_on_this_machine_is_reached_with_no_proxy(channel, monkeypatch):
    """The token is in each address, which has no TLS there."""
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    for name in "http_proxy", "HTTP_PROXY":
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    assert channel.log_in() == "@pactive_bot"
