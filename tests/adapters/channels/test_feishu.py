import pytest

from pactive_adapters.channels.feishu.frames import read_frame
from pactive_core.adapter import Refused, Upload
from support.channels.feishu import BOT, PART_BYTES, FeishuRig, error, mention
from support.channels.listener import channel_of, listening
from support.channels.websocket_service import Answer
from support.ledger import wait_for

SEND = "/open-apis/im/v1/messages"
PDF = Upload("report.pdf", "application/pdf", b"%PDF-1.7")


@pytest.fixture
def rig():
    with FeishuRig() as started:
        yield started


@pytest.fixture
def listener(rig):
    with listening(rig) as started:
        yield started


def test_an_event_in_parts_is_joined_and_acknowledged_once_it_is_whole(rig, listener):
    message = listener.hear(text := "部署" * PART_BYTES)

    assert message.text == text
    wait_for(lambda: rig.is_acknowledged(message.id))


@pytest.mark.parametrize(
    "frame", [b"\x2a\x05ab", b"\x08\x80", b"\x0f", b"\x42\xff\xff\xff\xff\x7f"]
)
def test_a_damaged_frame_is_a_fault_of_the_connection(frame):
    with pytest.raises(ConnectionError, match="the service sent a frame"):
        read_frame(frame)


def test_only_the_bots_own_mention_counts_and_is_removed(listener):
    mentions = [mention(1, BOT, "Helper"), mention(10, "ou_other", "Helper")]
    content = {"text": "@_user_1 ask @_user_10 and @_all"}
    ours = listener.hear(chat="group", content=content, mentions=mentions)
    theirs = listener.hear(chat="group", content={"text": "@_user_10 hi"}, mentions=mentions[1:])

    assert (ours.text, ours.mention) == ("ask @Helper and @all", True)
    assert (theirs.text, theirs.mention) == ("@Helper hi", False)


def test_other_events_and_the_bots_own_messages_are_only_acknowledged(rig, listener):
    own = rig.say("bot", "group", "an echo", as_bot=True)
    other = rig.push("other", {"header": {"event_type": "im.message.message_read_v1"}, "event": {}})
    wait_for(lambda: rig.is_acknowledged(own) and rig.is_acknowledged(other))

    assert listener.messages == []


def test_a_reply_to_the_bot_is_a_mention_and_has_its_quote(rig, listener):
    sent = listener.channel.send(rig.room("group"), "3 tests failed", "key")
    plain = {"chat": "group", "content": {"text": "which?"}, "mentions": []}
    to_bot = listener.hear(parent_id=sent, **plain)
    to_person = listener.hear(parent_id=to_bot.id, **plain)
    to_recalled = listener.hear(parent_id="om_gone", **plain)

    assert [(m.reply_to, m.quote, m.mention) for m in (to_bot, to_person, to_recalled)] == [
        (sent, "3 tests failed", True),
        (to_bot.id, "which?", False),
        ("om_gone", "", False),
    ]


def test_rich_text_becomes_markdown_with_its_files(rig, listener):
    lines = [
        [{"tag": "at", "user_id": "@_user_1"}, {"tag": "a", "text": "log", "href": "https://a/b"}],
        [{"tag": "code_block", "language": "PYTHON", "text": "x = 1\n"}],
        [{"tag": "img", "image_key": rig.store(b"PNG", "image")}],
        [{"tag": "media", "file_key": rig.store(b"MP4"), "image_key": "cover"}],
    ]
    content = {"title": "Failure", "content": lines}
    message = listener.hear(chat="group", message_type="post", content=content)
    rig.tokens.clear()

    assert message.text == "Failure\n[log](https://a/b)\n```python\nx = 1\n```"
    files = {file.name: file.fetch(9) for file in message.attachments}
    assert files == {"image.png": b"PNG", "video.mp4": b"MP4"}


@pytest.mark.parametrize(("kind", "is_from_person"), [("sticker", True), ("merge_forward", False)])
def test_other_kinds_are_unreadable(listener, kind, is_from_person):
    message = listener.hear(message_type=kind, content={"file_key": "k"})

    assert kind in message.unreadable
    assert (message.is_from_person, message.attachments) == (is_from_person, ())


def test_typing_is_one_reaction_which_the_rooms_next_post_removes(rig, listener):
    message, channel = listener.hear(), listener.channel
    for _ in range(2):
        channel.show_typing(message.room, message.id)
    channel.send(rig.room("group"), "elsewhere", "key-1")
    assert list(rig.reactions.values()) == [message.id]

    channel.send(message.room, "the answer", "key-2")
    assert rig.reactions == {}


def test_a_file_that_got_no_answer_is_posted_once_under_its_key(rig):
    rig.fail_next_post("no-answer")
    with pytest.raises(ConnectionError):
        channel_of(rig).send_file("oc_group", PDF, "key")
    sent = channel_of(rig).send_file("oc_group", PDF, "key")

    assert rig.posts("group") == [(sent, PDF.name, PDF.content)]


@pytest.mark.parametrize(
    ("answer", "raised", "retry_after"),
    [
        (error(99991400, 429, **{"x-ogw-ratelimit-reset": "52"}), Refused, 52),
        (error(230020), Refused, 1),
        (error(99991663), Refused, 5),
        (error(230002), Refused, None),
        (error(230049), ConnectionError, None),
        (Answer(b"<html>", 504), ConnectionError, None),
        (Answer({"code": 0}), ConnectionError, None),
    ],
)
def test_a_post_is_refused_only_if_it_surely_was_not_made(rig, answer, raised, retry_after):
    rig.next_answers[SEND] = answer

    with pytest.raises(raised) as fault:
        channel_of(rig).send("oc_group", "text", "key")
    assert getattr(fault.value, "retry_after", None) == retry_after
