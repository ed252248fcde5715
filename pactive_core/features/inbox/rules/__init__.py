"""The inbox's decisions."""
