"""Every type of event that a ledger can hold."""

from pactive_core.features.artifacts import events as artifacts
from pactive_core.features.inbox import events as inbox
from pactive_core.features.memory import events as memory
from pactive_core.features.notices import events as notices
from pactive_core.model.events import assistants, clock, notes, root, runs, sessions, tasks

AnyEvent = (
    root.Created
    | root.ConfigSet
    | root.ConfigUnset
    | root.Paused
    | root.Resumed
    | clock.ClockStepped
    | clock.ClockRestored
    | root.SetAside
    | root.Repaired
    | assistants.AssistantAdded
    | assistants.AssistantRenamed
    | assistants.AssistantSwitched
    | assistants.AssistantBound
    | assistants.AssistantRemoved
    | assistants.Remembered
    | tasks.Scheduled
    | tasks.Unscheduled
    | runs.Triggered
    | runs.Merged
    | runs.Requested
    | runs.Blocked
    | runs.Queued
    | runs.Unreachable
    | runs.Claimed
    | runs.Released
    | runs.DeadlineMoved
    | runs.Stopping
    | runs.Delivered
    | runs.Answered
    | runs.Outcome
    | runs.Late
    | runs.Reserved
    | runs.Checked
    | runs.Unreserved
    | runs.TurnEnded
    | root.Declared
    | assistants.AssistantDescribed
    | notices.NotifySet
    | notices.Noticed
    | notices.Notifying
    | notices.Notified
    | notices.NotifyFailed
    | notices.AlertDropped
    | notices.Recovered
    | notices.Relapsed
    | notices.SuccessAwaited
    | sessions.SessionOpened
    | sessions.Prompted
    | sessions.Settled
    | sessions.SessionClosed
    | inbox.Appended
    | artifacts.ArtifactRegistered
    | notes.NoteLeft
    | inbox.SourceSet
    | inbox.SourceRemoved
    | inbox.TurnedAway
    | inbox.Received
    | inbox.Decided
    | inbox.ReplyOwed
    | inbox.Replying
    | inbox.Replied
    | memory.MemoryNoted
    | memory.MemoryForgotten
    | memory.NothingToSave
    | memory.SummarySet
    | memory.FocusSet
)
