"""`pactive bridge`: serves the sessions of a host in any language, over JSON lines."""
