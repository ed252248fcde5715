"""`Pactive` and its parts: where the model's decisions meet the ledger and other programs."""
