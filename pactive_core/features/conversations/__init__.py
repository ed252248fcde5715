"""Shows what a run did, and lets a person go on with its conversation."""
