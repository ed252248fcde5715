"""Status, doctor, the log and repair, which need to see every feature."""
