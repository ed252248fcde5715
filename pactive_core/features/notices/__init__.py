"""Tells a person of answers and problems, through the notify command."""
