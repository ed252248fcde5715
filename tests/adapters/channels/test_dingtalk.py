import json

import pytest

from pactive_core.adapter import LoginRefused, Refused, Upload
from support.channels.dingtalk import DingTalkRig, error
from support.channels.listener import channel_of, listening
from support.channels.websocket_service import Answer
from support.ledger import PATIENCE, wait_for

SEND, TOKEN = "/v1.0/robot/oToMessages/batchSend", "/v1.0/oauth2/accessToken"
ROOM = "user:staff-person"
PDF = Upload("report.pdf", "application/pdf", b"%PDF-1.7")


@pytest.fixture
def rig():
    with DingTalkRig() as started:
        yield started


@pytest.fixture
def listener(rig):
    with listening(rig) as started:
        yield started


def test_a_ping_is_answered_while_a_message_is_being_recorded(rig, listener):
    listener.may_return.clear()
    listener.hear()
    ping = rig.system("ping", {"opaque": "123"})

    assert wait_for(lambda: rig.answers) == {ping: {"opaque": "123"}}


def test_after_disconnect_a_new_socket_opens_before_the_old_one_ends(rig, listener):
    (old,) = rig.sockets
    rig.system("disconnect", {"reason": "connection is expired"})
    wait_for(lambda: rig.sockets)

    assert old.ping().wait(PATIENCE)
    old.close()
    assert listener.hear("after").text == "after"
    assert not listener.end.done()


def test_listen_ends_if_the_new_socket_cannot_be_opened(rig, listener):
    rig.next_answers["/v1.0/gateway/connections/open"] = error("system.error", 500)
    rig.system("disconnect", {})

    assert "system.error" in str(listener.end.exception(PATIENCE))


@pytest.mark.parametrize("fields", [{"senderStaffId": None}, {"senderCorpId": "another"}])
def test_an_outsider_is_never_taken_for_a_member_of_staff(listener, fields):
    direct, in_group = (listener.hear(chat=chat, **fields) for chat in ("person", "group"))

    assert direct.sender == in_group.sender == "outsider:$:LWCP_v1:$person"
    assert listener.channel.send(in_group.room, "to the group", "key")
    with pytest.raises(Refused, match="outside its organisation"):
        listener.channel.send(direct.room, "to them", "key")


def test_a_reply_has_the_id_and_text_of_the_post(rig, listener):
    sent = listener.channel.send(rig.room("group"), "3 tests failed", "key")
    reply = listener.hear(chat="group", reply_to=rig.posts("group")[0], isInAtList=False)

    assert (reply.reply_to, reply.quote, reply.mention) == (sent, "3 tests failed", True)


def test_rich_text_gives_its_words_and_pictures(rig, listener):
    pieces = [
        {"text": "see "},
        {"type": "picture", "downloadCode": rig.store(b"PNG")},
        {"text": "it"},
    ]
    message = listener.hear(msgtype="richText", content={"richText": pieces})

    assert message.text == "see it"
    assert [(a.name, a.fetch(9)) for a in message.attachments] == [("picture.png", b"PNG")]


@pytest.mark.parametrize(
    ("kind", "content", "text", "is_from_person", "unreadable"),
    [
        ("audio", {"recognition": "hello", "downloadCode": "c"}, "hello", True, ""),
        ("chatRecord", {"summary": "/approve"}, "/approve", False, ""),
        ("interactiveCard", {}, "", True, "it is of the kind 'interactiveCard'"),
        ("richText", {"richText": 7}, "", True, "it has a form"),
    ],
)
def test_other_kinds_of_message(listener, kind, content, text, is_from_person, unreadable):
    message = listener.hear(msgtype=kind, content=content)

    assert (message.text, message.is_from_person) == (text, is_from_person)
    assert message.unreadable.startswith(unreadable) if unreadable else not message.unreadable


def test_half_a_character_does_not_cost_the_message(listener):
    assert listener.hear("cut \ud83d").text == "cut \ufffd"


def test_lines_stay_apart_and_the_title_is_the_start_of_the_text(rig):
    channel_of(rig).send(ROOM, "# Report\n\none\ntwo\n\n```\na\nb\n```", "key")

    assert json.loads(rig.requests[-1].json["msgParam"]) == {
        "title": "Report one two a b",
        "text": "# Report\n\none  \ntwo\n\n```\na\nb\n```",
    }


def test_a_token_is_kept_until_the_service_refuses_it(rig):
    channel = channel_of(rig)
    for post in lambda: channel.send(ROOM, "a", "k"), lambda: channel.send_file(ROOM, PDF, "k"):
        post()
        rig.tokens.clear()
        post()

    assert [post.text for post in rig.posts("person")] == ["a", "a", PDF.name, PDF.name]
    assert [request.path for request in rig.requests].count(TOKEN) == 3


@pytest.mark.parametrize(
    ("path", "answer", "raised", "may_retry"),
    [
        (SEND, Answer({"flowControlledStaffIdList": ["x"]}), Refused, True),
        (SEND, Answer({"processQueryKey": "k", "invalidStaffIdList": ["x"]}), Refused, False),
        (SEND, error("Forbidden.AccessDenied.QpsLimitForApi", 403), Refused, True),
        (SEND, error("Forbidden.AccessDenied.AccessTokenPermissionDenied", 403), Refused, False),
        ("/media/upload", Answer({"errcode": 40014}), Refused, True),
        (SEND, Answer(b"", 429), Refused, True),
        (SEND, error("system.error", 500), ConnectionError, False),
        (SEND, Answer(b"<html>"), ConnectionError, False),
        (SEND, Answer({}), ConnectionError, False),
        (TOKEN, error("system.error", 500), Refused, True),
        ("/media/upload", Answer(b"", 502), Refused, True),
    ],
)
def test_a_post_is_refused_only_if_it_surely_was_not_made(rig, path, answer, raised, may_retry):
    channel = channel_of(rig)
    rig.next_answers[path] = answer

    with pytest.raises(raised) as fault:
        channel.send_file(ROOM, PDF, "key")
    assert (getattr(fault.value, "retry_after", None) is not None) == may_retry


def test_a_secret_that_the_service_repeats_is_not_shown(rig):
    rig.next_answers[TOKEN] = error("invalidClientIdOrSecret", message=f"bad: {rig.secret}")

    with pytest.raises(LoginRefused, match=r"bad: \[secret\] \(invalidClientIdOrSecret\)"):
        channel_of(rig).log_in()
