"""Fuzz targets, one module for each parser. `python -m fuzz` and `test_targets.py` share them.

A target has `seeds()`, which are good inputs; `vary(data, random)`, which spoils one in a way that
suits its format; and `check(data, folder)`, which raises if the product breaks a promise.
"""

INPUTS_IN_A_TEST = {
    "when": 1500,
    "bridge": 60,
    "hooks": 60,
    "declared": 100,
    "inbox": 60,
    "ledger": 100,
    "messages": 2000,
    "posts": 200,
    "webhook": 500,
    "streams": 2000,
    "secrets": 300,
    "commands": 30,
}
