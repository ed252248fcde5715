"""A herdr server for tests: a stand-in, or the real one."""
