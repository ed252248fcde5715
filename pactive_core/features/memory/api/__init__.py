"""`Pactive.memory`, `Pactive.summaries` and `Pactive.focus`."""
