"""Messages between assistants, and their answers."""
