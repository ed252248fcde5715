"""Keeps what happened in each headless turn, in a file beside the ledger."""
