"""The inbox's events, and its part of the state."""

from pactive_core.features.inbox.events import chat, replies
from pactive_core.features.inbox.events.base import sources_of
from pactive_core.features.inbox.events.chat import (
    CommandBegun,
    CommandReceived,
    CursorSaved,
    OwnerCommand,
    Paired,
    PairingOffered,
    RoomSeen,
)
from pactive_core.features.inbox.events.replies import (
    POSTS_LOOKED_AT,
    Replied,
    Reply,
    Replying,
    ReplyKind,
    ReplyOwed,
    ReplyStatus,
)
from pactive_core.features.inbox.events.sources import (
    Capture,
    ChannelSpec,
    ConnectionSeen,
    Decided,
    Policy,
    Received,
    RoomRules,
    Route,
    Source,
    SourceRemoved,
    SourceSet,
    SourceSpec,
    TurnedAway,
    Verdict,
)

EVENTS = SourceSet | SourceRemoved | TurnedAway | Received | Decided | ConnectionSeen
EVENTS |= replies.EVENTS | chat.EVENTS

__all__ = [
    "EVENTS",
    "POSTS_LOOKED_AT",
    "Capture",
    "ChannelSpec",
    "CommandBegun",
    "CommandReceived",
    "ConnectionSeen",
    "CursorSaved",
    "Decided",
    "OwnerCommand",
    "Paired",
    "PairingOffered",
    "Policy",
    "Received",
    "Replied",
    "Reply",
    "ReplyKind",
    "ReplyOwed",
    "ReplyStatus",
    "Replying",
    "RoomRules",
    "RoomSeen",
    "Route",
    "Source",
    "SourceRemoved",
    "SourceSet",
    "SourceSpec",
    "TurnedAway",
    "Verdict",
    "sources_of",
]
