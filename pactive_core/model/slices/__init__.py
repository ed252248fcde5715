"""The ledger's events, one module for each slice of the state.

An event is a fact, and its `apply` is its fold. A fold needs no clock, zone data or cron
library: whatever had to be worked out was worked out by the decision that recorded the event.
"""
