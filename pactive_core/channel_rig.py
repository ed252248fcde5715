"""`ChannelRig`: the service behind a channel, as the channels' conformance suite steers it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Literal, NamedTuple

Fault = Literal["rate-limit", "no-answer"]


class Post(NamedTuple):
    """What a room was shown: a text as a reader sees it, or a file with its name as the text."""

    id: str | None
    """The id by which a person can reply to it, if the service has replies."""
    text: str
    content: bytes | None = None


class ChannelRig(ABC):
    """A service, real or a stand-in, with one bot account and people who write to it.

    People and chats go by names of the suite's choosing, and exist from their first use. A chat
    that is named after a person is their direct chat with the bot. Any other is a group.
    """

    channel: str
    """The name of the adapter's entry point."""
    redelivers = True
    """Whether the service delivers a message again until it is acknowledged."""
    has_bots = True
    """Whether other bots can write to the bot."""
    constants: Mapping[str, float] = {}
    """Values for the adapter's timeouts in the daemon, by dotted name, so that tests wait less."""
    patience_seconds = 120
    """How long the suite waits for each step."""

    @abstractmethod
    def options(self) -> Mapping[str, str]:
        """Return the options that point the channel at this service."""

    @abstractmethod
    def env(self, *, valid: bool = True) -> Mapping[str, str]:
        """Return the env file's variables: those that the service takes, or ones it refuses."""

    @abstractmethod
    def secrets(self) -> list[str]:
        """Return each token, ticket or secret address that was configured or handed out so far."""

    @abstractmethod
    def room(self, chat: str) -> str:
        """Return the `Message.room` of a chat."""

    @abstractmethod
    def sender(self, person: str) -> str:
        """Return the `Message.sender` of a person."""

    @abstractmethod
    def say(
        self,
        person: str,
        chat: str,
        text: str,
        *,
        reply_to: Post | None = None,
        file: tuple[str, bytes] | None = None,
        as_bot: bool = False,
    ) -> str:
        """Write to the bot, with a mention in a group, and return a handle on the message.

        This does not wait for the bot. If that is not connected, it gets the message once it is.
        """

    @abstractmethod
    def repeat(self, handle: str) -> None:
        """Deliver a message once more."""

    @abstractmethod
    def is_acknowledged(self, handle: str) -> bool:
        """Return whether the service will no longer deliver the message by itself."""

    @abstractmethod
    def posts(self, chat: str) -> list[Post]:
        """Return what the bot has posted there, in order. The service refuses what is too long."""

    @abstractmethod
    def saw_typing(self, chat: str) -> bool: ...

    @abstractmethod
    def drop(self, *, silently: bool = False) -> None:
        """End the bot's connection, or with `silently` leave it open and never use it again."""

    @abstractmethod
    def fail_next_post(self, fault: Fault, *, skip: int = 0) -> None:
        """Let `skip` posts through, and then have one meet a fault.

        `rate-limit` refuses it as too fast. `no-answer` posts it, and then ends the connection.
        """
