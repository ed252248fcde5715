"""The `PACTIVE_*` variables that tell a stored command what it is run for."""

from pactive_core.ledger.store import Store

_NAMES = {
    "assistant": "PACTIVE_ASSISTANT",
    "run_id": "PACTIVE_RUN_ID",
    "source": "PACTIVE_SOURCE",
    "room": "PACTIVE_ROOM",
    "event_id": "PACTIVE_EVENT_ID",
    "sender": "PACTIVE_SENDER",
    "notice": "PACTIVE_NOTICE",
}


def variables(store: Store, **values: str) -> dict[str, str]:
    """Return the variables for these values, and the one for the state root."""
    return {"PACTIVE_STATE_DIR": store.root.path} | {_NAMES[key]: values[key] for key in values}
