"""Hosts that call hooks: Claude Code and OPCteam, which differ only in their `Variant`."""
