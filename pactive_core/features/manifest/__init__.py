"""`pactive.toml`: plan, apply and export."""
