"""The JSONL file, its lock, its caches, and who is alive."""
