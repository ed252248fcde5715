"""Tests of a channel by itself, with no daemon and no ledger."""

import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread

from pactive_core.channel_conformance.basics import (
    AWKWARD,
    BINARY,
    expect,
    expect_no_secret,
    longest_fitting,
    new_channel,
    require_chat,
    unique,
    wait,
)
from pactive_core.channel_rig import ChannelRig, Post
from pactive_core.ledger.posix import wait_until
from pactive_core.runtime.adapters.channel import Fate, LoginRefused, Message, Refused, Upload

_EARLY_ACK_SECONDS = 0.2
"""How long a wrong acknowledgement gets to show at the service."""


class Connection:
    """A channel that listens on a thread, and the `Receiver` to which it reports."""

    def __init__(self, rig: ChannelRig, cursor: str | None, *, valid: bool = True) -> None:
        self.rig, self.cursor = rig, cursor
        self.channel = new_channel(rig, valid=valid)
        self.messages: list[Message] = []
        self.files: dict[str, bytes] = {}
        self.on_message: Callable[[Message], object] = lambda message: None
        self.is_connected = False
        self.end = Future[BaseException | None]()

    def connected(self) -> None:
        self.is_connected = True

    def receive(self, message: Message) -> Fate:
        self.on_message(message)
        for each in message.attachments:
            self.files[each.full_name()] = each.fetch(len(BINARY))
        is_repeat = any(each.id == message.id for each in self.messages)
        self.messages.append(message)
        return "repeated" if is_repeat else "accepted"

    def save_cursor(self, cursor: str) -> None:
        self.cursor = cursor

    def start(self) -> None:
        Thread(target=lambda: self.end.set_result(_raised(self._listen)), daemon=True).start()

    def _listen(self) -> None:
        self.channel.listen(self)

    def ended(self) -> BaseException | None:
        """Wait for `listen` to end, and return what it raised."""
        wait(self.rig, self.end.done, "`listen` to end")
        return self.end.result()

    def matching(self, text: str) -> list[Message]:
        return [each for each in self.messages if text in each.text]

    def heard(self, text: str) -> Message:
        wait(self.rig, lambda: self.matching(text) or self.end.done(), f"the message {text}")
        assert self.matching(text), f"`listen` ended with {self.end.result()!r}"
        return self.matching(text)[0]

    def new_chat(self) -> tuple[str, str]:
        """Have someone write first, as services require, and return their name and room."""
        self.rig.say(person := unique("person"), person, text := unique("hello"))
        return person, self.heard(text).room


class AdapterConformance:
    """The tests of the adapter alone. Each takes the fixture `rig`."""

    def test_a_message_arrives_whole_with_its_room_and_sender(self, rig: ChannelRig) -> None:
        person, group = unique("person"), unique("group")
        with _listening(rig) as connection:
            is_chat = connection.channel.is_chat
            for chat in person, group:
                handle = rig.say(person, chat, text := f"/{unique('text')} {AWKWARD}")
                got = connection.heard(text.split()[0])

                expect((got.text, got.room), (text, rig.room(chat)), "its text and room")
                expect(got.is_from_person, is_chat, "is_from_person")
                if is_chat:
                    expect(got.sender, rig.sender(person), "its sender")
                    expect(got.is_direct, chat == person, "is_direct")
                    assert got.mention or got.is_direct, "the mention was not seen"
            wait(rig, lambda: rig.is_acknowledged(handle), "the acknowledgement")
            expect(len({each.id for each in connection.matching(AWKWARD)}), 2, "distinct ids")

    def test_only_what_was_recorded_is_acknowledged(self, rig: ChannelRig) -> None:
        person, text, seen = unique("person"), unique("text"), list[str]()

        def fail(message: Message) -> None:
            if text in message.text:
                seen.append(message.id)
                raise OSError("the disk is full")

        with _listening(rig) as first:
            first.on_message = fail
            handle = rig.say(person, person, text)
            wait(rig, lambda: seen, "the message")
            assert first.ended(), "`listen` returned, though the receiver raised"
        if rig.redelivers:
            is_lost = wait_until(lambda: rig.is_acknowledged(handle), _EARLY_ACK_SECONDS)
            assert not is_lost, "it was acknowledged, though not recorded"

        with _listening(rig, first.cursor) as second:
            if not rig.redelivers:
                rig.repeat(handle)
            expect(second.heard(text).id, seen[0], "its id on the second delivery")

    def test_trying_the_login_takes_no_message(self, rig: ChannelRig) -> None:
        with _listening(rig) as first:
            person = unique("person")
        if rig.redelivers:
            rig.say(person, person, text := unique("text"))

        whose = new_channel(rig).log_in()

        assert whose, "`log_in` said nothing"
        expect_no_secret(rig, whose.encode(), "what `log_in` says")
        if rig.redelivers:
            with _listening(rig, first.cursor) as second:
                second.heard(text)

    def test_close_ends_listen_even_if_it_comes_first(self, rig: ChannelRig) -> None:
        connection = Connection(rig, None)
        connection.channel.close()
        connection.start()

        expect(connection.ended(), None, "what `listen` raised")

    def test_a_refused_login_is_named_and_shows_no_token(self, rig: ChannelRig) -> None:
        require_chat(rig)
        connection = Connection(rig, None, valid=False)
        connection.start()

        for fault in connection.ended(), _raised(new_channel(rig, valid=False).log_in):
            assert isinstance(fault, LoginRefused), f"it raised {fault!r}"
            _expect_clean(rig, fault)
        assert not connection.is_connected, "it said that it was connected"

    def test_a_bot_is_no_person(self, rig: ChannelRig) -> None:
        require_chat(rig)
        with _listening(rig) as connection:
            group, text = unique("group"), unique("text")
            if rig.has_bots:
                rig.say(unique("bot"), group, text, as_bot=True)
            rig.say(unique("person"), group, after := unique("text"))
            connection.channel.send(connection.heard(after).room, text, unique("key"))
            connection.new_chat()

            people = [each for each in connection.matching(text) if each.is_from_person]
            expect(people, [], "what a bot, or the channel itself, wrote as a person")

    def test_the_longest_text_that_fits_is_posted_once(self, rig: ChannelRig) -> None:
        require_chat(rig)
        with _listening(rig) as connection:
            channel, (person, room) = connection.channel, connection.new_chat()
            text = longest_fitting(channel.fits, '部署 \U0001f680 <&> "a" end ' * 20_000)
            sent = channel.send(room, text, key := unique("key"))
            if channel.key_seconds:
                channel.send(room, text, key)

            (post,) = _posts(rig, person, 1)
            expect(post.text.count("部署"), text.count("部署"), "the lines that were posted")
            if post.id is not None:
                rig.say(person, person, reply := unique("text"), reply_to=post)
                expect(connection.heard(reply).reply_to, sent, "the id in a reply to it")

    def test_a_post_is_refused_only_if_it_surely_was_not_made(self, rig: ChannelRig) -> None:
        require_chat(rig)
        with _listening(rig) as connection:
            channel, (person, room) = connection.channel, connection.new_chat()
            rig.fail_next_post("rate-limit")
            limited = _raised(lambda: channel.send(room, "first", unique("key")))
            assert isinstance(limited, Refused), f"a rate limit raised {limited!r}"
            assert limited.retry_after is not None, "a rate limit has no `retry_after`"
            _expect_clean(rig, limited)

            rig.fail_next_post("no-answer")
            unsure = _raised(lambda: channel.send(room, "second", unique("key")))
            assert not isinstance(unsure, Refused), f"a post that was made raised {unsure!r}"
            assert unsure or channel.key_seconds, "a post with no answer counts as made"
            if unsure:
                _expect_clean(rig, unsure)
            expect([each.text.strip() for each in _posts(rig, person, 1)], ["second"], "the posts")

    def test_files_go_both_ways(self, rig: ChannelRig) -> None:
        require_chat(rig)
        with _listening(rig) as connection:
            person, room = connection.new_chat()
            rig.say(person, person, "", file=("in.bin", BINARY))
            upload = Upload("out.pdf", "application/pdf", BINARY[::-1])
            connection.channel.send_file(room, upload, unique("key"))

            (post,) = _posts(rig, person, 1)
            expect((post.text, post.content), (upload.name, upload.content), "the posted file")
            expect(wait(rig, lambda: connection.files, "the file"), {"in.bin": BINARY}, "the file")


@contextmanager
def _listening(rig: ChannelRig, cursor: str | None = None) -> Iterator[Connection]:
    connection = Connection(rig, cursor)
    connection.start()
    try:
        wait(rig, lambda: connection.is_connected or connection.end.done(), "the connection")
        assert connection.is_connected, f"`listen` ended with {connection.end.result()!r}"
        yield connection
    finally:
        connection.channel.close()
        connection.ended()


def _posts(rig: ChannelRig, chat: str, count: int) -> list[Post]:
    wait(rig, lambda: len(rig.posts(chat)) >= count, "the post")
    expect(len(posts := rig.posts(chat)), count, "the number of posts")
    return posts


def _raised(call: Callable[[], object]) -> BaseException | None:
    try:
        call()
    except Exception as fault:  # noqa: BLE001 - the test judges it
        return fault
    return None


def _expect_clean(rig: ChannelRig, fault: BaseException) -> None:
    expect_no_secret(rig, "".join(traceback.format_exception(fault)).encode(), "a traceback")
