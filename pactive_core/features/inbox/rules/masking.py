"""Masks outside events as they arrive."""

from collections.abc import Container, Sequence
from hashlib import sha256

from pactive_core.features.inbox.events import SourceSpec
from pactive_core.features.inbox.rules.parse import Arrival
from pactive_core.model.text.mask import Mask

DIGEST_PREFIX = "masked-"


def digest_of(label: str) -> str:
    """Return what is stored for a label that holds a secret, so that two labels stay distinct."""
    return DIGEST_PREFIX + sha256(label.encode()).hexdigest()[:20]


def masked(
    arrivals: Sequence[Arrival], mask: Mask, spec: SourceSpec, known_ids: Container[str]
) -> Sequence[Arrival]:
    """Return the events without secrets. A label that the ledger has already is kept, to match."""
    # One search of the whole batch is many times as fast as four for each event.
    if not mask.find("\n".join([f"{e.text}\n{e.id}\n{e.sender}\n{e.room}" for e in arrivals])):
        return arrivals
    named = spec.labels

    def stored(label: str, kept: Container[str]) -> str:
        return digest_of(label) if label not in kept and mask.sure_secret_in(label) else label

    return [
        Arrival(
            mask(each.text),
            each.id and stored(each.id, known_ids),
            each.sender and stored(each.sender, named),
            stored(each.room, named),
            each.mention,
        )
        for each in arrivals
    ]
