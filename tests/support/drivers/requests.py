"""The size of a request to the model, and the most that pactive may add to it."""

import json

MOST_ADDED = 3_300


def characters(request):
    """Of the whole body, as JSON without spaces."""
    return len(json.dumps(request.body, separators=(",", ":"), ensure_ascii=False))
