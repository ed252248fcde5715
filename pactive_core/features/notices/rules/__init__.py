"""Decides which notices are raised, and when they are sent."""
