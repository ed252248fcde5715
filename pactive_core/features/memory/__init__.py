"""What an assistant keeps from run to run: notes, summaries and a focus."""
