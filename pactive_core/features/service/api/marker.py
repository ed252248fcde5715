"""The file that marks a state root as having a service, which must not start on any other."""

import os

from pactive_core.errors import LedgerGone
from pactive_core.ledger.root import Root

VARIABLE = "PACTIVE_SERVICE"
"""Each entry sets it to its kind."""


def marker_path(root: Root, kind: str) -> str:
    return root.file(f"service-{kind}")


def lost_root(state_dir: str) -> LedgerGone | None:
    """Return the fault, if a service has started this process for a state root that is gone."""
    kind, root = os.environ.get(VARIABLE), Root(state_dir)
    root.had_ledger = True
    if not kind or os.path.exists(marker_path(root, kind)) or not root.is_gone():
        return None
    return LedgerGone(
        f"the state root {root.path} is gone, so the {kind} service does nothing",
        f"Put it back, or run with that PACTIVE_STATE_DIR: pactive service uninstall --{kind}",
    )
