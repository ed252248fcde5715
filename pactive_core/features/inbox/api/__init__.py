"""`Pactive.inbox` and `Pactive.sources`."""
