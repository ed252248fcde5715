"""Carries out what a round decides: deliveries and jobs, on worker threads."""
