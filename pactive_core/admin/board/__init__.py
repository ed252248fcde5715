"""`Pactive.board`: what is running, what needs a person, and how each task has fared."""
