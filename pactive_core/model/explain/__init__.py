"""What callers are told about the state: views, warnings and `why`."""
