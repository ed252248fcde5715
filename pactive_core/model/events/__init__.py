"""The core's events, and the parts of the state that they change.

An event is a fact, and its `apply` folds it into the state. A fold needs no clock, zone data or
cron library: the decision that recorded the event worked all that out.
"""
