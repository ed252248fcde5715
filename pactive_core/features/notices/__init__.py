"""Tells a person of answers and troubles, through the notify command."""
