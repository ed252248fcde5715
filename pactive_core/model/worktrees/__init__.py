"""Decides where a turn works: in a git worktree of its own, or in a folder that it takes."""
