# Exit 0 wakes the agent, with this output. Exit 1 means nothing to do, and 2 a broken check.
grep '^red' build-status
