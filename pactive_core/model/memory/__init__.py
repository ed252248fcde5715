"""What an assistant keeps from run to run, and what of it goes with a prompt."""
