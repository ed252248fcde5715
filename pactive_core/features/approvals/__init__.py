"""Approvals: under `--access ask`, a tool that needs permission waits for a person."""
