"""Optional features, one folder each. The core imports none of them.

A feature has up to four parts: `events` (its state and folds), `rules` (its pure decisions),
`jobs` (the commands that a round runs for it) and `api` (its part of `Pactive`).
"""
