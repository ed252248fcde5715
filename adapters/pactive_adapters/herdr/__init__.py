"""herdr: a fleet of assistants in its panes, and delivery into them."""
