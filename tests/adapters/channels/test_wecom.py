import pytest

from pactive_core.adapter import Refused, Upload
from support.channels.listener import channel_of, listening
from support.channels.wecom import INVALID, WeComRig
from support.ledger import PATIENCE


@pytest.fixture
def rig():
    with WeComRig() as started:
        yield started


@pytest.fixture
def listener(rig):
    with listening(rig) as started:
        yield started


def test_a_listener_that_is_displaced_asks_for_a_long_wait(rig, listener):
    with listening(rig) as second:
        assert listener.end.exception(PATIENCE).retry_after == 60
        assert second.hear("mine").text == "mine"


def test_a_post_is_answered_while_a_message_is_being_recorded(rig, listener):
    listener.may_return.clear()
    listener.channel.send(listener.hear().room, "meanwhile", "key")

    assert [post.text for post in rig.posts("person")] == ["meanwhile"]


def test_a_subscription_that_is_gone_ends_the_connection_and_keeps_the_post(rig, listener):
    room = listener.hear().room
    rig.next_answers["aibot_send_msg"] = 846609

    with pytest.raises(Refused) as refused:
        listener.channel.send(room, "text", "key")
    assert refused.value.retry_after
    assert "subscription" in str(listener.end.exception(PATIENCE))


@pytest.mark.parametrize("silently", [False, True])
def test_a_post_while_the_connection_is_dead_can_be_tried_again(rig, listener, silently):
    room = listener.hear().room
    listener.channel.answer_seconds = 0.1
    rig.drop(silently=silently)

    with pytest.raises(Refused) as refused:
        listener.channel.send(room, "text", "key")
    assert refused.value.retry_after


@pytest.mark.parametrize(("code", "raised"), [(INVALID, Refused), (-1, ConnectionError)])
def test_a_post_that_meets_a_busy_service_may_have_been_made(rig, listener, code, raised):
    rig.next_answers["aibot_send_msg"] = code

    with pytest.raises(raised, match=rf"^the service said: refused \({code}\)$"):
        listener.channel.send(listener.hear().room, "text", "key")


def test_a_busy_service_is_not_taken_for_a_wrong_secret(rig):
    rig.next_answers["aibot_subscribe"] = -1
    with pytest.raises(ConnectionError):
        channel_of(rig).log_in()

    assert channel_of(rig).log_in() == "the bot"


def test_a_person_whose_id_is_that_of_a_group_has_a_room_of_their_own(rig, listener):
    group = listener.hear(chat="group").room

    assert listener.hear(**{"from": {"userid": group}}).room == f"user:{group}"


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("@Helper /status", "/status"),
        ("@Helper\u2005/status", "/status"),
        ("@Helper do not /approve", "do not /approve"),
        ("@Other @Helper /approve", "@Other @Helper /approve"),
    ],
)
def test_a_leading_mention_is_removed_in_a_group(listener, written, text):
    body = {"msgtype": "voice", "voice": {"content": written}}

    assert listener.hear(chat="group", **body).text == text
    assert listener.hear(**body).text == written


def test_a_mixed_message_gives_its_words_files_and_quote(listener):
    quote = {"msgtype": "text", "text": {"content": "3 tests failed"}}
    message = listener.hear("see this", file=("图 1.png", bytes(32)), quote=quote)

    assert (message.text, message.quote, message.reply_to) == ("see this", "3 tests failed", None)
    [file] = message.attachments
    assert file.name != "图 1.png", "a file is not asked for until it is to be kept"
    assert (file.full_name(), file.fetch(32)) == ("图 1.png", bytes(32))


def test_a_file_that_cannot_be_had_costs_only_itself(rig, listener):
    lapsed = {"url": f"{rig.http_url}/file?sign=lapsed"}
    wrong_key = rig.store("a.png", b"content") | {"aeskey": "short"}
    for image, said in (lapsed, "HTTP 403"), (wrong_key, "cannot be decrypted"):
        (file,) = listener.hear(msgtype="image", image=image).attachments

        with pytest.raises((Refused, ConnectionError), match=said):
            file.fetch(100)


def test_an_unknown_kind_is_unreadable(listener):
    assert "'location'" in listener.hear(msgtype="location").unreadable


def test_a_large_file_goes_up_in_chunks(rig, listener):
    file = Upload("large.bin", "application/octet-stream", bytes(range(251)) * 4500)
    listener.channel.send_file(listener.hear().room, file, "key")

    assert rig.posts("person") == [(None, file.name, file.content)]
