"""Decides what a request shows, where it is posted, and when it ends."""
