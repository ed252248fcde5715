"""Durations, time zones and schedules."""
