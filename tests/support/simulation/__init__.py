"""A simulated world, and the promises that must hold in it."""
