"""The shipped targets and hosts. They use only public names, and are found by entry points."""
