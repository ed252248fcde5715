"""What a person types and sees in a live session: `/pactive` commands, and the footer."""
