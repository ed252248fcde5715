"""Stores, runs and stops commands."""
