"""What is particular to Matrix, on the real Synapse."""

import logging

import pytest

from pactive_adapters.channels.matrix import MatrixChannel, sync
from pactive_core import InvalidValue
from pactive_core.adapter import LoginRefused, Refused, Upload
from support.channels.listening import listening
from support.channels.matrix import MatrixRig
from support.channels.synapse import Synapse
from support.channels.webhook import free_port
from support.ledger import wait_for


@pytest.fixture
def rig():
    with MatrixRig() as service:
        yield service


@pytest.fixture
def heard(rig):
    with listening(channel_for(rig)) as receiver:
        rig.say("owner", "owner", "hello")
        assert receiver.next().text == "hello"
        yield receiver


@pytest.fixture
def deliver(rig, heard):
    def deliver(content, kind="m.room.message"):
        content = {"msgtype": "m.text", "body": content} if isinstance(content, str) else content
        event_id = rig.person("owner").send(rig.room("owner"), content, kind)
        message = heard.next()
        assert message.id == event_id
        return message

    return deliver


def channel_for(rig):
    return MatrixChannel(rig.options(), rig.env())


def text(body, **fields):
    return {"msgtype": "m.text", "body": body, **fields}


def reply(body, answered, **relation):
    return text(body, **{"m.relates_to": {"m.in_reply_to": {"event_id": answered}, **relation}})


def test_the_homeserver_must_be_named():
    with pytest.raises(InvalidValue, match="--option url="):
        MatrixChannel({}, {"MATRIX_ACCESS_TOKEN": "made-up"})


def test_the_first_connection_reads_no_history(rig):
    with listening(channel_for(rig)) as first:
        rig.say("owner", "owner", "old")
        first.next()

    with listening(channel_for(rig)) as heard:
        rig.say("owner", "owner", "new")

        assert heard.next().text == "new"


def test_another_accounts_cursor_is_not_used(rig, heard):
    with MatrixRig() as other:
        other.say("owner", "owner", "old")
        other.bot.join(other.room("owner"))
        with listening(channel_for(other), heard.cursor) as theirs:
            other.say("owner", "owner", "new")

            assert theirs.next().text == "new"


def test_a_long_gap_is_filled_in_order(rig):
    with listening(channel_for(rig)) as first:
        handle = rig.say("owner", "owner", "before")
        wait_for(lambda: rig.is_acknowledged(handle))
    missed = [rig.say("owner", "owner", f"number {number}") for number in range(125)]

    with listening(channel_for(rig), first.cursor) as heard:
        assert [heard.next().id for _ in missed] == missed


@pytest.mark.parametrize("count", [1, 30])
def test_a_room_is_read_from_the_invitation_on(rig, count):
    owner = rig.person("owner")
    room = owner.new_room()
    owner.send(room, "before the invitation")
    owner.call("POST", f"/rooms/{room}/invite", {"user_id": rig.bot.id})
    waiting = [owner.send(room, f"number {number}") for number in range(count)]

    with listening(channel_for(rig)) as heard:
        assert [heard.next().id for _ in waiting] == waiting
        rig.bot.call("PUT", f"/profile/{rig.bot.id}/displayname", {"displayname": "renamed"})
        wait_for(lambda: "renamed" in str(owner.events(room)))
        assert owner.send(room, "after") == heard.next().id


def test_an_invitation_that_fails_holds_up_nothing_and_is_kept(rig, heard):
    rig.broken["/join/"] = 502
    rig.say("guest", "guest", "waiting")
    wait_for(lambda: rig.say("owner", "owner", "next") == heard.next().id)
    wait_for(lambda: rig.room("guest") in heard.cursor)
    rig.broken.clear()

    with listening(channel_for(rig), heard.cursor) as again:
        assert again.next().text == "waiting"


def test_chatter_moves_the_cursor_only_now_and_then(rig, heard, deliver, monkeypatch):
    def settle(message):
        wait_for(lambda: rig.is_acknowledged(message.id))
        return heard.saves

    saves, heard.fate = settle(deliver("taken")), "skipped"
    assert [settle(deliver("chatter")) for _ in range(3)] == [saves] * 3

    monkeypatch.setattr(sync, "SAVE_SECONDS", 0)
    assert settle(deliver("chatter")) == saves + 1


def test_a_chat_is_direct_only_while_no_third_can_read_it(rig, deliver):
    owner, third, room = rig.person("owner"), rig.person("third"), rig.room("owner")
    assert deliver("two").is_direct

    owner.call("POST", f"/rooms/{room}/invite", {"user_id": third.id})
    assert not deliver("one is invited").is_direct
    third.join(room)
    assert not deliver("three").is_direct
    third.call("POST", f"/rooms/{room}/leave", {})
    assert deliver("two again").is_direct
    to_all = {"history_visibility": "world_readable"}
    owner.call("PUT", f"/rooms/{room}/state/m.room.history_visibility", to_all)
    assert not deliver("anyone can read").is_direct


def test_a_mention_is_found_in_each_clients_form(rig, deliver):
    bot = rig.bot.id
    link = f"https://matrix.to/#/{bot}"
    listed = {"m.mentions": {"user_ids": [bot]}}
    pill = f'<a href="{link.replace("@", "%40")}">Ops &amp; CI</a>: /status'
    for content, wanted in [
        (text("Ops & CI: /status", formatted_body=pill, **listed), ("/status", True)),
        (text(f"[{bot}]({link}) /status"), ("/status", True)),
        (text(f"{bot} /status"), ("/status", True)),
        (text("/status", **listed), ("/status", True)),
        (text(f"{bot}.example hello"), (f"{bot}.example hello", False)),
    ]:
        message = deliver(content)

        assert (message.text, message.mention) == wanted


def test_a_reply_has_the_servers_copy_of_what_it_answers(rig, deliver):
    post = channel_for(rig).send(rig.room("owner"), "3 failed", "key")
    in_thread = {"rel_type": "m.thread", "event_id": post, "is_falling_back": True}

    direct = deliver(reply(f"> <{rig.bot.id}> none failed\n\nwhich?", post))
    threaded = deliver(reply("which?", direct.id, **in_thread))
    unknown = deliver(reply("which?", "$none"))

    for each in direct, threaded:
        assert (each.text, each.reply_to, each.quote) == ("which?", post, "3 failed")
        assert each.mention
    assert (unknown.quote, unknown.mention) == ("", False)


def test_what_cannot_be_read_is_named_and_holds_up_nothing(deliver):
    first = deliver("delete a")
    change = {"m.relates_to": {"rel_type": "m.replace", "event_id": first.id}}
    sealed = {"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "x", "session_id": "s"}
    for message, why in [
        (deliver(text("* delete b", **change)), "an edit"),
        (deliver(sealed, "m.room.encrypted"), "encrypted"),
        (deliver({"body": "a", "msgtype": "m.file", "url": "mxc://../config"}), "no address"),
        (deliver(text("a", info=[], formatted_body=7)), "not well formed"),
    ]:
        assert why in message.unreadable
        assert (message.text, message.attachments) == ("", ())


def test_a_file_has_its_caption_and_is_not_read_to_its_end(rig, deliver, caplog):
    caplog.set_level(logging.DEBUG)
    image = {"msgtype": "m.image", "url": rig.person("owner").upload(bytes(5_000_000))}

    captioned = deliver({**image, "body": "look", "filename": "a.png", "info": {"size": 1}})
    bare = deliver({**image, "body": "b.png"})

    assert (captioned.text, captioned.attachments[0].name) == ("look", "a.png")
    assert (bare.text, bare.attachments[0].name) == ("", "b.png")
    assert 1000 < len(captioned.attachments[0].fetch(1000)) < 2_000_000
    assert rig.bot.token not in caplog.text


def test_no_text_of_a_post_highlights_it_for_anyone(rig, heard):
    owner, room = rig.person("owner"), rig.room("owner")
    rights = owner.call("GET", f"/rooms/{room}/state/m.room.power_levels")
    rights["notifications"] = {"room": 0}
    owner.call("PUT", f"/rooms/{room}/state/m.room.power_levels", rights)

    quiet = channel_for(rig).send(room, f"@room {owner.id}", "key")
    loud = rig.bot.send(room, text("a", **{"m.mentions": {"room": True}}))

    def notified(query=""):
        found = owner.call("GET", f"/notifications{query}")["notifications"]
        return {each["event"]["event_id"] for each in found}

    assert notified() == {quiet, loud}
    assert notified("?only=highlight") == {loud}


def test_a_post_is_refused_only_where_nothing_can_have_been_posted(rig, heard):
    channel, room = channel_for(rig), rig.room("owner")
    down = MatrixChannel({"url": f"http://127.0.0.1:{free_port()}"}, rig.env())
    huge = Upload("a.bin", "application/octet-stream", bytes(51 << 20))
    rig.broken["/upload"] = 502
    for post, said, retry_after in [
        (lambda: channel.send(rig.person("owner").new_room(), "a", "key"), "M_FORBIDDEN", None),
        (lambda: channel.send_file(room, huge, "key"), "52,428,800 bytes", None),
        (lambda: channel.send_file(room, Upload("a", "text/plain", b"a"), "key"), "502", 5),
        (lambda: down.send(room, "a", "key"), "cannot reach", 5),
    ]:
        with pytest.raises(Refused, match=said) as refusal:
            post()
        assert refusal.value.retry_after == retry_after

    rig.broken["/send/"] = 502
    with pytest.raises(ConnectionError, match="502"):
        channel.send(room, "a", "key")


def test_a_refusal_of_the_libraries_own_repeat_leaves_a_post_in_doubt(rig, heard):
    answer, requests = rig.answer, []

    def posts_and_then_refuses(request):
        if "/send/" not in request.path:
            return answer(request)
        requests.append(request)
        return answer(request) if len(requests) == 1 else (429, b"too fast")

    rig.answer = posts_and_then_refuses
    rig.fail_next_post("no-answer")

    with pytest.raises(ConnectionError, match="429"):
        channel_for(rig).send(rig.room("owner"), "once", "key")
    assert [post.text for post in rig.posts("owner")] == ["once"]


def test_a_token_without_a_device_is_refused(rig):
    rig.answer = lambda request: (200, {"user_id": rig.bot.id})

    with pytest.raises(LoginRefused, match="has no device"):
        channel_for(rig).log_in()


def test_a_key_outlasts_a_restart_and_synapses_own_limit_names_its_wait():
    limit = {"per_second": 0.01, "burst_count": 10}
    with Synapse(rc_message=limit) as server, MatrixRig(server) as rig:
        channel = channel_for(rig)
        rig.bot.join(room := rig.room("group"))
        first = channel.send(room, "once", "key")
        server.restart()

        assert channel.send(room, "once", "key") == first
        with pytest.raises(Refused, match="M_LIMIT_EXCEEDED") as refusal:
            [channel.send(room, "more", f"key-{number}") for number in range(12)]
        assert 50 < refusal.value.retry_after <= 100


def test_a_room_has_others_once_anyone_but_its_owner_can_read_it(rig, heard):
    channel, room = channel_for(rig), rig.room("owner")
    owner, guest = rig.person("owner"), rig.person("guest")
    assert not any(channel.has_others(room, each) for each in (owner.id, None))
    owner.call("POST", f"/rooms/{room}/invite", {"user_id": guest.id})
    assert all(channel.has_others(room, each) for each in (owner.id, None))
    guest.join(room)
    owner.call("POST", f"/rooms/{room}/leave", {})
    assert channel.has_others(room, owner.id)


def test_a_room_whose_members_are_not_shown_may_have_others(rig, heard):
    rig.broken["/state"] = 403
    assert channel_for(rig).has_others(rig.room("owner"), rig.sender("owner"))
