"""The index over the ledger: a cache in SQLite, through which `History` finds old events."""
