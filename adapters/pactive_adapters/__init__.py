"""One module for each host. The library finds them through entry points."""
