"""Pi: its extension and skill, its launch and install, and its headless target."""
