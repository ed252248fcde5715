"""Has the system keep a state root ticking: by cron, systemd or launchd."""
