"""Hosts that speak hooks: Claude Code and OPCteam, which differ only in their `Flavour`."""
