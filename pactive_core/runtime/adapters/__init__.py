"""The interfaces that adapters implement, and how adapters are found and bound."""
