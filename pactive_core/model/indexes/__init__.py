"""Indexes over the state, by which a round looks only at what has changed or come due."""
