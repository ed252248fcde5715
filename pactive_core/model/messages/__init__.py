"""Messages, their answers, and the notes that ride with a prompt."""
