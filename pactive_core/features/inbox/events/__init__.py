"""The inbox's events, and its part of the state."""

from pactive_core.features.inbox.events import chat, replies
from pactive_core.features.inbox.events.base import sources_of as sources_of
from pactive_core.features.inbox.events.chat import CommandBegun as CommandBegun
from pactive_core.features.inbox.events.chat import CommandReceived as CommandReceived
from pactive_core.features.inbox.events.chat import CursorSaved as CursorSaved
from pactive_core.features.inbox.events.chat import OwnerCommand as OwnerCommand
from pactive_core.features.inbox.events.chat import Paired as Paired
from pactive_core.features.inbox.events.chat import PairingOffered as PairingOffered
from pactive_core.features.inbox.events.chat import RoomSeen as RoomSeen
from pactive_core.features.inbox.events.replies import POSTS_LOOKED_AT as POSTS_LOOKED_AT
from pactive_core.features.inbox.events.replies import Replied as Replied
from pactive_core.features.inbox.events.replies import Reply as Reply
from pactive_core.features.inbox.events.replies import Replying as Replying
from pactive_core.features.inbox.events.replies import ReplyKind as ReplyKind
from pactive_core.features.inbox.events.replies import ReplyOwed as ReplyOwed
from pactive_core.features.inbox.events.replies import ReplyStatus as ReplyStatus
from pactive_core.features.inbox.events.sources import Capture as Capture
from pactive_core.features.inbox.events.sources import ChannelSpec as ChannelSpec
from pactive_core.features.inbox.events.sources import ConnectionSeen as ConnectionSeen
from pactive_core.features.inbox.events.sources import Decided as Decided
from pactive_core.features.inbox.events.sources import Policy as Policy
from pactive_core.features.inbox.events.sources import Received as Received
from pactive_core.features.inbox.events.sources import RoomRules as RoomRules
from pactive_core.features.inbox.events.sources import Route as Route
from pactive_core.features.inbox.events.sources import Source as Source
from pactive_core.features.inbox.events.sources import SourceRemoved as SourceRemoved
from pactive_core.features.inbox.events.sources import SourceSet as SourceSet
from pactive_core.features.inbox.events.sources import SourceSpec as SourceSpec
from pactive_core.features.inbox.events.sources import TurnedAway as TurnedAway
from pactive_core.features.inbox.events.sources import Verdict as Verdict

EVENTS = SourceSet | SourceRemoved | TurnedAway | Received | Decided | ConnectionSeen
EVENTS |= replies.EVENTS | chat.EVENTS
