"""DSH: its plugin, its profile, and its headless target."""
