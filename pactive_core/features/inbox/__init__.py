"""Outside events: their sources, the runs or notes that they become, and the replies to them."""
