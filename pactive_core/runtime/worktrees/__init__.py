"""Makes git worktrees for runs, commits what their turns leave, and removes them."""
