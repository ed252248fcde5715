"""The core's events, and the parts of the state that they change."""
