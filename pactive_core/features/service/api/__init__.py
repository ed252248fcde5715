"""`Pactive.service`, and one backend for each scheduler."""
