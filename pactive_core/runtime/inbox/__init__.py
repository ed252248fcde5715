"""`Pactive.inbox` and `Pactive.sources`, and the programs that a source runs."""
