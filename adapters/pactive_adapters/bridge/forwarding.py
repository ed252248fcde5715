"""Passes a host's report of what happened in a conversation on to that session."""

from pactive_adapters.bridge import protocol
from pactive_adapters.service_errors import windows_in
from pactive_core import Limited, Session, WindowUsed


def forward(session: Session, message: protocol.InSession) -> None:
    match message:
        case protocol.State():
            session.show(busy=message.busy, input_pending=message.input_pending)
        case protocol.Prompted():
            session.prompted(by_person=message.by_person)
        case protocol.Compacted():
            session.compacted()
        case protocol.Window():
            session.window_used(WindowUsed(message.name, message.percent, message.resets_at))
        case protocol.Headers():
            for window in windows_in(message.headers):
                session.window_used(window)
        case protocol.Failed():
            if limit := message.error.limit(has_worked=message.has_worked):
                session.limited(limit)
        case _:
            _forward_step_of_turn(session, message)


def _forward_step_of_turn(session: Session, message: protocol.InSession) -> None:
    match message:
        case protocol.Sent():
            session.sent(message.run)
        case protocol.Refused():
            session.refused(message.run, message.reason)
        case protocol.Delivered():
            session.arrived(message.run)
        case protocol.Replied():
            session.replied(message.text, message.usage)
        case protocol.Used():
            session.used(message.usage)
        case protocol.Limited():
            reason, detail = message.reason, message.detail
            session.limited(Limited(reason, message.has_worked, message.resets_at, detail))
        case protocol.Settled():
            session.settled(message.stop, message.detail)
