"""What the known ACP agents tell only outside the protocol, or in words of their own."""
