"""What takes runs from the outbox as they fall due, and shares its writes between threads."""
