"""Each way in which pactive is called. These run in its environment."""
