"""Claude Code and its variants as headless targets."""
