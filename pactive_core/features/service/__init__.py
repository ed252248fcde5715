"""Keeps a state root ticking with cron, systemd or launchd."""
