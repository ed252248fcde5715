"""The ledger: `Store` changes it, a `Storage` keeps it, and `Projection` folds it."""
