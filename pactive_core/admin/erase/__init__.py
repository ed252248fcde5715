"""`ledger erase`: removes text from the ledger, and from every other file of the state root."""
