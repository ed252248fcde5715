"""`Channel`, the interface between a source and a chat service, and what its methods are given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from math import inf
from typing import ClassVar, Literal, Protocol

from msgspec import Struct

Fate = Literal["accepted", "repeated", "skipped", "sender", "full", "invalid"]


class Attachment(Struct, frozen=True):
    """A file that came with a message. It is fetched only if it is to be kept."""

    name: str
    fetch: Callable[[int], bytes]
    """Returns its content. It stops reading once it has more than the given number of bytes."""
    size: int | None = None
    """Its size, if the service says that beforehand."""
    fetch_name: Callable[[], str | None] | None = None
    """Returns a better name, or None, if it takes a request to learn that. It raises nothing."""

    def full_name(self) -> str:
        """Return its best name, which may take a request."""
        return (self.fetch_name and self.fetch_name()) or self.name


class Message(Struct, frozen=True, kw_only=True):
    """A message that someone other than the channel's own account wrote."""

    id: str
    """The same each time that the service delivers the message, and unique across its rooms."""
    room: str
    """The service's lasting id for the chat, to which `Channel.send` can post at any later time."""
    text: str
    """Without the mention of the channel's own account, so that a command starts with its slash."""
    sender: str | None = None
    """An id that no one else can take, and so never a display name."""
    is_direct: bool = False
    """Whether the service shows that the chat has only the sender and the channel's account."""
    mention: bool = False
    """Whether it mentions the channel's account, or replies to one of its messages."""
    is_from_person: bool = True
    """False for a bot, for an anonymous sender, and for a message that was only forwarded."""
    reply_to: str | None = None
    """The id of the message to which it replies, in the form that `Channel.send` returns."""
    quote: str = ""
    """The text of that message, if the service gives it."""
    attachments: tuple[Attachment, ...] = ()
    unreadable: str | None = None
    """Why its content cannot be had, as in "it is encrypted". The room is told."""


class Upload(Struct, frozen=True):
    """A file to post."""

    name: str
    mime: str
    content: bytes


class Receiver(Protocol):
    """What `Channel.listen` reports to. Any thread may call it."""

    @property
    def cursor(self) -> str | None:
        """What was last given to `save_cursor`, on any connection."""

    def connected(self) -> None:
        """Say that the login was taken, and that `send` can now be called.

        A channel with `keeps_seconds` says it again whenever the service shows that it still
        delivers, and at least every 30 s if those are few.
        """

    def receive(self, message: Message) -> Fate:
        """Record a message. Acknowledge it to the service only if this returns."""

    def save_cursor(self, cursor: str) -> None:
        """Record that all up to this place was received. It costs a line in the ledger."""


class Refused(Exception):
    """The service surely did not do what was asked. After any other exception it may have.

    With `retry_after`, in seconds, the same request may succeed later.
    """

    def __init__(self, detail: str, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


class LoginRefused(Refused):
    """The service does not take the credentials."""


class Channel(ABC):
    """One connection to one service. It holds no rules, and never touches the ledger.

    The daemon makes a new one for each attempt to connect. It calls `listen` on one thread, and
    the methods that post on another. No exception's text may hold a token, or a URL that has one.
    """

    variables: ClassVar[tuple[str, ...]] = ()
    """The variables that the env file must set."""
    option_names: ClassVar[tuple[str, ...]] = ("url",)
    is_chat: ClassVar[bool] = True
    """False if it only delivers events. Then it has no owners, and nothing is posted."""
    key_seconds: ClassVar[float] = 0
    """For how long the service drops a second post with the same `key`. 0 if it has no keys."""
    keeps_seconds: ClassVar[float] = inf
    """For how long the service surely keeps a message while nothing is connected."""
    typing_seconds: ClassVar[float | None] = None
    """How long `show_typing` lasts. With None, the room gets a short message in its place."""

    def __init__(self, options: Mapping[str, str], env: Mapping[str, str]) -> None:
        """Keep the settings, or raise `InvalidValue`. It connects to nothing."""
        self.options, self.env = options, env

    @classmethod
    def lacks(cls) -> str | None:
        """Say what has to be installed first, if anything."""
        return None

    @abstractmethod
    def log_in(self) -> str:
        """Try the credentials, and say in a few words whose they are.

        It must take no message from a listener. It is not called while the daemon is connected.
        """

    @abstractmethod
    def listen(self, receiver: Receiver) -> None:
        """Connect, and pass on each message until `close`.

        Raise if the connection ends or falls silent, or if `receiver` raises. The daemon then
        connects again, after a `Refused.retry_after` if there is one.
        """

    @abstractmethod
    def close(self) -> None:
        """Make `listen` return soon, even if it is called later. Any thread may call this."""

    def fits(self, text: str) -> bool:
        """Return whether the service takes this Markdown in one message."""
        return True

    def rates(self, room: str) -> tuple[tuple[int, float], ...]:
        """Return the room's limits, each as so many posts in so many seconds."""
        return ()

    def has_others(self, room: str, owner: str | None) -> bool:
        """Return whether anyone but that sender, or with None more than one person, reads a room.

        It is asked before each post that is for an owner alone. False also stands for not known.
        """
        return False

    def send(self, room: str, text: str, key: str) -> str | None:
        """Post Markdown that `fits`, in the service's own dialect, with at most one effect.

        Return the new message's id, if the service gives one. Nothing in the text may notify
        people. `key` has at most 32 ASCII letters, digits and dashes, and is the same on a retry.
        """
        raise Refused("this channel cannot post")

    def send_file(self, room: str, file: Upload, key: str) -> str | None:
        """Post a file, as `send` does a text."""
        raise Refused("this channel cannot post files")

    def show_typing(self, room: str, message_id: str) -> None:  # noqa: B027
        """Show that an answer to that message is being written."""
