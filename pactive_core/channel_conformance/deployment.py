"""`Deployment`: a state root with one channel, the scripted agent, and a real daemon."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from pactive_core.channel_conformance.agent import ARTIFACT, Agent, Script, Turn
from pactive_core.channel_conformance.basics import (
    expect,
    expect_no_secret,
    longest_fitting,
    new_channel,
    unique,
    wait,
)
from pactive_core.channel_conformance.process import DaemonProcess
from pactive_core.channel_rig import ChannelRig
from pactive_core.features.inbox.api.sources import SourceView
from pactive_core.features.inbox.rules.intake import source_named
from pactive_core.model.explain.views import RunView
from pactive_core.model.literals import ConfigKey
from pactive_core.pactive import Pactive

T = TypeVar("T")

SOURCE = "chat"
_AGENT = "conformance-agent"
_WORD = re.compile(r"word(\d{4})n\d+x")
_AUDITED_CHATS = 6
"""The newest ones: all of a case's own, and some before them."""
_LIFTED: tuple[ConfigKey, ...] = (
    "globalGuard.hourlyLimit",
    "policy.hourlyLimit",
    "policy.hourlyOwnerLimit",
)
_WAITS: tuple[ConfigKey, ...] = (
    "policy.minIntervalSeconds",
    "policy.cooldownSeconds",
    "policy.debounceSeconds",
)


class Said(NamedTuple):
    """A message that the suite wrote, and the answer that the agent has for it."""

    marker: str
    chat: str
    handle: str
    answer: str


def words_in(text: str) -> list[str]:
    """Return the numbered words of answers, which no dialect of Markdown changes."""
    return [found[0] for found in _WORD.finditer(text)]


def _answer_of(marker: str, characters: int) -> str:
    """Return Markdown of about that length, whose words name the message and their place."""
    paragraph = "{} 部署 \U0001f680 " + "The build is green again. " * 20 + "{}"
    shapes = ("- **{}** <&> `{}`", paragraph, "```\n{} = {}\n```", paragraph)
    blocks, length = list[str](), 0
    while length < characters + 2:
        words = (f"word{marker[-4:]}n{2 * len(blocks) + each}x" for each in (0, 1))
        blocks.append(shapes[len(blocks) % len(shapes)].format(*words))
        length += len(blocks[-1]) + 2
    return "\n\n".join(blocks)


class Deployment:
    """Sets up a source for the rig in an empty folder, and keeps a daemon running on it."""

    def __init__(self, rig: ChannelRig, folder: Path) -> None:
        self.rig, self.folder, self.channel = rig, folder, new_channel(rig)
        self.root, self._work = folder / "state", folder / "agent"
        self.pactive = Pactive(self.root, adapters={_AGENT: Agent()})
        self._said: dict[str, Said] = {}
        self._chats: deque[str] = deque(maxlen=_AUDITED_CHATS)
        self._unknown_before = 0
        self.daemon = DaemonProcess(rig, folder, self.root)

    def __enter__(self) -> Self:
        self._install_agent()
        for key, value in (dict.fromkeys(_LIFTED) | dict.fromkeys(_WAITS, 0)).items():
            self.pactive.config.set(key, value, confirm=True)
        self.pactive.assistants.enable("default", confirm=True)
        self.write_env(self.rig.env())
        self.pactive.sources.add(
            SOURCE,
            assistant="default",
            channel=self.rig.channel,
            env_file=self.folder / "channel.env",
            options=self.rig.options(),
            confirm=True,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self.daemon.kill()

    def _install_agent(self) -> None:
        """Give the agent an entry point, by which the daemon finds it as it does any target."""
        (package := self.folder / "site" / "conformance_agent-1.dist-info").mkdir(parents=True)
        (package / "METADATA").write_text("Name: conformance-agent\nVersion: 1\n")
        point = f"[pactive.targets]\n{_AGENT} = {Agent.__module__}:Agent\n"
        (package / "entry_points.txt").write_text(point)
        self._work.mkdir()
        (self._work / ARTIFACT[0]).write_bytes(ARTIFACT[1])
        self.pactive.assistants.bind(
            "default",
            adapter=_AGENT,
            command="sh",
            cwd=self._work,
            options={"root": str(self.root)},
            access="ask",
            confirm=True,
        )

    def write_env(self, variables: Mapping[str, str]) -> None:
        (file := self.folder / "channel.env").touch(0o600)
        file.write_text("".join(f"{name}='{value}'\n" for name, value in variables.items()))

    @property
    def source(self) -> SourceView:
        return self.pactive.sources.get(SOURCE)

    def connect(self) -> None:
        """Start the daemon if need be, and wait until its channel is connected."""
        self.daemon.start()

        def is_connected() -> bool:
            assert self.daemon.is_running, f"the daemon has ended: {self.daemon.output}"
            health = self.source.listener
            is_new = health and health.since and health.since >= self.daemon.started_at
            return bool(health and is_new and health.state == "running")

        wait(self.rig, is_connected, "the connection")

    @cached_property
    def two_parts(self) -> int:
        """The length of an answer that the channel must post in two parts."""
        if not self.channel.is_chat:
            return 1
        return len(longest_fitting(self.channel.fits, _answer_of("0000", 80_000))) * 5 // 4

    @property
    def fault(self) -> str | None:
        """Why the channel is not connected, as `source show` says it."""
        health = self.source.listener
        return health.detail if health and health.state == "restarting" else None

    @contextmanager
    def case(self) -> Iterator[str]:
        """Yield someone new whose direct chat is an owner room, and audit all that follows.

        Each case has rooms of its own, so that none waits for the rate of another's.
        """
        self.connect()
        person, self._unknown_before = unique("person"), self._unknown_posts()
        if self.channel.is_chat:
            self.rig.sender(person)  # So that the chat of that name is a direct one.
            self.pactive.sources.edit(SOURCE, owner_rooms=[self.rig.room(person)], confirm=True)
        try:
            yield person
            self.audit()
        except BaseException:
            self._start_over()
            raise

    def _start_over(self) -> None:
        """End what a failed case left open, or each later case would wait for it."""
        self.daemon.kill()
        for script in self._work.glob("*.json"):
            script.unlink()
        self.pactive.resume()

    @contextmanager
    def hearing(self, *groups: str) -> Iterator[None]:
        """Let strangers be heard in these groups, as they are in any room of a webhook."""
        rooms = [self.rig.room(group) for group in groups if self.channel.is_chat]
        self.pactive.sources.edit(SOURCE, only_rooms=rooms, confirm=True)
        try:
            yield
        finally:
            self.pactive.sources.edit(SOURCE, only_rooms=[], confirm=True)

    def write(self, person: str, text: str, chat: str | None = None, **how: Any) -> str:
        """Write a text as it is, such as a command, and return its handle."""
        if (chat or person) not in self._chats:
            self._chats.append(chat or person)
        return self.rig.say(person, chat or person, text, **how)

    def say(
        self,
        person: str,
        chat: str | None = None,
        *,
        text: str = "",
        script: Script | None = None,
        characters: int = 1,
        **how: Any,
    ) -> Said:
        """Write a message with a marker. Unless its script has an answer, one is made up."""
        marker, script = unique("marker"), script or Script()
        if script.answer is None:
            script = msgspec.structs.replace(script, answer=_answer_of(marker, characters))
        (self._work / f"{marker}.json").write_bytes(msgspec.json.encode(script))
        handle = self.write(person, f"{text} {marker}".lstrip(), chat, **how)
        self._said[marker] = Said(marker, chat or person, handle, script.answer or "")
        return self._said[marker]

    def release(self, said: Said) -> None:
        """Let the turn end that the message's script holds."""
        (self._work / f"{said.marker}.json").unlink()

    def give_agent(self, name: str, text: str) -> None:
        """Put a file in the agent's folder, all at once."""
        (draft := self.folder / name).write_text(text)
        draft.rename(self._work / name)

    def notes(self, name: str, kind: type[T]) -> list[T]:
        """Return what the agent has written down: its `turns`, `outputs` or `verdicts`."""
        lines = path.read_bytes().split(b"\n")[:-1] if (path := self._work / name).exists() else []
        return [msgspec.json.decode(line, type=kind) for line in lines]

    def turns(self) -> list[Turn]:
        return self.notes("turns", Turn)

    def turns_with(self, said: Said) -> list[Turn]:
        """Return the turn that got the message, and then those that had it as history."""
        return [turn for turn in self.turns() if said.marker in turn.markers]

    def runs_in(self, chat: str) -> list[RunView]:
        runs, room = self.pactive.runs.list(limit=None), self.rig.room(chat)
        return [run for run in runs if run.room and run.room.name == room]

    def has_recorded(self, said: Said) -> bool:
        return said.marker.encode() in (self.root / "ledger.jsonl").read_bytes()

    def shown(self, chat: str) -> str:
        return "\n".join(post.text for post in self.rig.posts(chat))

    def posted(self, said: Said) -> list[str]:
        """Return the words of the message's answer that its chat was shown."""
        shown = words_in(self.shown(said.chat))
        return [word for word in shown if word.startswith(f"word{said.marker[-4:]}")]

    def _unknown_posts(self) -> int:
        return self.source.counts.get("reply-unknown", 0)

    @property
    def has_unknown_post(self) -> bool:
        """Whether a post of this case is on record as unknown, which only a lack of keys allows."""
        return not self.channel.key_seconds and self._unknown_posts() > self._unknown_before

    def sees_that_it_started(self, chat: str) -> None:
        """Wait until the chat is shown that a turn is under way, by typing or by a short post."""
        shows = self.rig.saw_typing if self.channel.typing_seconds else self.rig.posts
        wait(self.rig, lambda: shows(chat), "a sign that the turn has started")

    def expect_whole_or_unknown(self, said: Said) -> bool:
        """Check that at most one part is missing, which is on record. Return whether none is."""
        wanted, posted = words_in(said.answer), self.posted(said)
        if posted == wanted or not self.channel.is_chat:
            return True
        assert self.has_unknown_post, f"only {len(posted)} of {len(wanted)} words were posted"
        start = next((at for at, word in enumerate(posted) if word != wanted[at]), len(posted))
        end = start + len(wanted) - len(posted)
        expect(posted, wanted[:start] + wanted[end:], "the words around the missing part")
        assert posted or self.channel.fits(said.answer), "more than one part is missing"
        return False

    def is_idle(self) -> bool:
        """Return whether no run is open, and no command or post is owed."""
        with self.pactive._context.store.read() as (state, _):
            source = source_named(state, SOURCE)
            return not (state.runs or source.replies or source.commands)

    def settle(self) -> None:
        wait(self.rig, self.is_idle, "all turns and posts to end")

    def answered(self, said: Said) -> Turn:
        """Wait for the message's turn, and check that its chat got the whole answer once."""
        turn = wait(self.rig, lambda: self.turns_with(said), f"a turn with {said.marker}")[0]
        self.settle()
        if self.channel.is_chat:
            expect(self.posted(said), words_in(said.answer), "the words of the answer")
        return turn

    def audit(self) -> None:
        """Check what must hold after any test, by all that the agent and the service have got."""
        turns = self.turns()
        for turn in turns:
            expect(turn.markers, sorted(set(turn.markers)), "a prompt's messages")
            rooms = {self._said[marker].chat for marker in turn.markers}
            assert len(rooms) <= 1, f"one prompt has messages of {rooms}"
        newest = [turn.markers[-1] for turn in turns if turn.markers]
        expect(len(newest), len(set(newest)), "the number of turns")
        for chat in self._chats:
            shown = self.shown(chat)
            expect_no_secret(self.rig, shown.encode(), "a post")
            words = words_in(shown)
            expect(len(words), len(set(words)), f"the number of words in {chat}")
            homes = {self._said[f"marker{number}"].chat for number in _WORD.findall(shown)}
            assert homes <= {chat}, f"{chat} got an answer for {homes}"
        for path in self.folder / "output", *self.root.rglob("*"), *self._work.iterdir():
            with suppress(FileNotFoundError, IsADirectoryError):
                expect_no_secret(self.rig, path.read_bytes(), str(path))
        assert "Traceback" not in self.daemon.output, self.daemon.output
        findings = self.pactive.ledger.verify().findings
        assert not findings, f"the ledger is not sound: {findings}"
