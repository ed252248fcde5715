"""Outside events: their sources, their way to a run or a note, and the replies to them."""
