"""Sets the clock back, and has the state root notice."""

from model.scenes import add, at


def step_back(p, clock, time):
    """A step is recorded only with the next event."""
    clock.set(at(time))
    add(p, f"at {time}")
