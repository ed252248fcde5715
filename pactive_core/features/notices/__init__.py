"""Tells a person of answers and problems, in a room or through the notify command."""
