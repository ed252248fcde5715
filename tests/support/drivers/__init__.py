"""Drives the real hosts, with a scripted model."""
