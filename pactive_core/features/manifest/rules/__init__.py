"""Compares a manifest with the state, and brings the state in line with it."""
