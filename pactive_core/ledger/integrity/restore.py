"""Whether a ledger was restored or copied, and what a change must then record first."""

from pactive_core.ledger import checksum
from pactive_core.ledger.integrity import watermark
from pactive_core.ledger.projection import Projection
from pactive_core.ledger.storage import Origin, Storage, unreadable
from pactive_core.model.change import Change
from pactive_core.model.schema import Schema
from pactive_core.model.time.durations import DAY


def is_restored(storage: Storage, projection: Projection, *, remember: bool = False) -> bool:
    """Whether the ledger may lack sends. Only with `remember` may this write to a cache."""
    if not projection.end:
        return False
    try:
        origin = storage.identity.origin(remember=remember)
        if not _lacks_sends(origin, projection.state.seq, projection.is_format_1):
            return False
        projection.catch_up()  # A reader holds no lock, so there may have been a send since.
    except OSError as error:
        raise unreadable(storage, error) from error
    return _lacks_sends(origin, projection.state.seq, projection.is_format_1)


def is_watermark_restored(storage: Storage) -> bool:
    """Whether more may have been sent than the watermark shows. The ledger may be damaged."""
    origin, mark = storage.identity.origin(), watermark.read(storage)
    with storage.open_log() as log:
        is_format_1 = not any(map(checksum.is_sealed, (log.first_line(), log.tail(log.size))))
    return _lacks_sends(origin, mark.seq if mark else origin.sent_seq, is_format_1)


def close(storage: Storage, schema: Schema, change: Change) -> None:
    """Close what may have been sent, and pause. A clock that ran ahead adds at most a day."""
    sent_by, early = change.now, storage.identity.sent_early()
    if mark := watermark.read(storage):
        sent_by, early = min(max(sent_by, mark.at), sent_by + DAY), early.union(mark.early)
    schema.close_restored(change, sent_by, early)


def _lacks_sends(origin: Origin, seq: int, is_format_1: bool) -> bool:
    """Whether a history up to `seq` may lack sends. Format 1 came with no identity."""
    return origin.sent_seq > seq or not (origin.is_original or is_format_1)
