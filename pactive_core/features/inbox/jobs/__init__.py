"""Runs the sources' commands: their deciders, reply commands and listeners."""
