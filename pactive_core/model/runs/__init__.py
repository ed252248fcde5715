"""A run's life: trigger, queue, guards, destination, checks, prompt, receipts and outcome."""
