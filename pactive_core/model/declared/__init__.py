"""A set-up that a file declares: what it says, what applying it changes, and its export."""
