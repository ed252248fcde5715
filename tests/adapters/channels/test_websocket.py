"""What DingTalk, Feishu and WeCom share."""

import logging
import subprocess
import sys
import time

import pytest

from pactive_adapters.channels.websocket.content import harmless
from pactive_core import InvalidValue
from pactive_core.adapter import Refused, Upload
from support.channels.dingtalk import DingTalkRig
from support.channels.feishu import FeishuRig
from support.channels.listener import channel_of, listening
from support.channels.wecom import WeComRig
from support.ledger import PATIENCE, wait_for

PDF = Upload("report.pdf", "application/pdf", b"%PDF-1.7")


@pytest.fixture(params=[DingTalkRig, FeishuRig, WeComRig])
def rig(request):
    with request.param() as started:
        yield started


@pytest.mark.slow
def test_a_slow_receiver_holds_up_neither_heartbeats_nor_posts(rig):
    with listening(rig, heartbeat_seconds=0.1, silence_seconds=1) as listener:
        listener.may_return.clear()
        message = listener.hear()
        time.sleep(2)
        listener.channel.send(message.room, "meanwhile", "key")
        assert rig.is_acknowledged(message.id) != rig.redelivers

        listener.may_return.set()
        wait_for(lambda: rig.is_acknowledged(message.id))
        assert listener.hear("next").text == "next"
        assert [post.text for post in rig.posts("person")] == ["meanwhile"]


@pytest.mark.slow
def test_a_silent_connection_is_given_up(rig):
    with listening(rig, heartbeat_seconds=0.1, silence_seconds=1) as listener:
        rig.drop(silently=True)

        assert str(listener.end.exception(PATIENCE)) == "the service was silent for 1 s"


@pytest.mark.parametrize("is_closed", [False, True])
def test_messages_that_came_before_the_end_are_still_recorded(rig, is_closed):
    with listening(rig) as listener:
        listener.may_return.clear()
        listener.hear("first")
        if is_closed:
            listener.channel.close()
        rig.say("person", "person", "second")
        if not is_closed:
            rig.drop()
        listener.may_return.set()

        assert (listener.end.exception(PATIENCE) is None) == is_closed
        assert [message.text for message in listener.messages] == ["first", "second"]


def test_a_new_connection_posts_to_rooms_of_which_it_has_heard_nothing(rig):
    with listening(rig) as first:
        rooms = {chat: first.hear(chat=chat).room for chat in ("person", "group")}
    with listening(rig) as second:
        for chat, room in rooms.items():
            second.channel.send(room, f"to {chat}", chat)

            assert [post.text for post in rig.posts(chat)] == [f"to {chat}"]


def test_no_secret_is_logged_at_any_level(rig, caplog):
    caplog.set_level(logging.DEBUG)
    with listening(rig) as listener:
        message = listener.hear("", file=("in.txt", b"content"))
        assert message.attachments[0].fetch(100) == b"content"
        listener.channel.send_file(message.room, PDF, "key")

    assert "connect_tcp" in caplog.text
    assert [secret for secret in rig.secrets() if secret in caplog.text] == []


def test_a_download_stops_soon_after_its_limit(rig):
    content = bytes(range(256)) * 4096
    with listening(rig) as listener:
        (file,) = listener.hear("", file=("large.bin", content)).attachments

        start = file.fetch(1000)
        assert 1000 < len(start) < len(content) / 4
        assert content.startswith(start)
        assert file.fetch(len(content)) == content


@pytest.mark.parametrize("size", [0, 31 << 20])
def test_a_file_of_a_size_that_the_service_does_not_take_is_refused_for_good(rig, size):
    with pytest.raises(Refused, match=f"this one has {size:,} B") as refused:
        channel_of(rig).send_file("room", Upload("a.bin", "text/plain", bytes(size)), "key")
    assert refused.value.retry_after is None


def test_a_post_can_mention_nobody(rig):
    text = 'hi <at user_id="all"></at> <@all>'
    with listening(rig) as listener:
        listener.channel.send(room := listener.hear().room, text, "key")

    assert rig.markdown[room] == [text.replace(" <", " <\u200b")]


@pytest.mark.parametrize(
    ("written", "posted"),
    [
        (
            "<AT id=all> < at id=all> `<@all>`",
            "<\u200bAT id=all> <\u200b at id=all> `<\u200b@all>`",
        ),
        ("<attr> a@b.example @all", None),
        ("![chart](https://a.example/c.png)", "[chart](https://a.example/c.png)"),
        ("!![a](b) ![c][d]", "[a](b) [c][d]"),
        ("`![a](b)` and\n```\n![a](b)\n```\ndone!", None),
        ("~~~\n![a](b)", None),
    ],
)
def test_only_mentions_and_images_are_changed(written, posted):
    assert harmless(written) == (posted or written)


@pytest.mark.parametrize("kind", [DingTalkRig, FeishuRig, WeComRig])
@pytest.mark.parametrize(
    "url", ["ftp://localhost", "{}://a.example", "{}s://", "{}s://u:p@a.example", "{}s://a:b"]
)
def test_an_address_that_is_malformed_or_would_expose_the_secret_is_refused(kind, url):
    rig = kind()
    rig.options = lambda: {"url": url.format("ws" if kind is WeComRig else "http")}

    with pytest.raises(InvalidValue, match="the option url must be an address like"):
        channel_of(rig)


@pytest.mark.slow
def test_each_channel_loads_without_its_extra_and_says_what_to_install():
    script = """
import sys
from importlib.metadata import entry_points
sys.modules.update(httpx=None, websockets=None, cryptography=None)
for name in "dingtalk", "feishu", "wecom":
    print(entry_points(group="pactive.channels")[name].load().lacks())
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()

    assert [line.split()[2] for line in said] == [
        f"pactive[{name}]" for name in ("dingtalk", "feishu", "wecom")
    ]


@pytest.mark.slow
def test_a_quiet_connection_keeps_showing_that_it_works(rig):
    with listening(rig, heartbeat_seconds=0.05) as listener:
        assert listener.channel.keeps_seconds == 0
        wait_for(lambda: listener.connects > 3)
