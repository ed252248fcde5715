"""Changes to an input that keep enough of its shape to get past the first syntax check."""

import json
import math
import re
from copy import deepcopy

NUMBERS = [0, 1, -1, 60, 2**31, 2**63, 2**64, 10**30, 10**400, 0.5, -0.5, 1e308, math.inf, math.nan]
TEXTS = [
    *(
        "",
        " ",
        "\0",
        "\n",
        "\x1b[2J",
        "\u2028",
        "\ud83d",
        "é",
        "e\u0301",
        "提醒 🙂",
        "²",
        "٣",
        "１",
    ),
    *("#", "-x", "~\0", "..", "*", "|", "'", '"', "\\", "%s{0}", "none", "x" * 300, "9" * 5000),
    *("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "2027-01-01T00:00:00+23:59"),
]
VALUES = [None, True, False, [], {}, [""], [[]], {"": {}}, *NUMBERS, *TEXTS]


def vary_text(text, random, words):
    """Replace, drop or add a word, a number or a sign, or repeat a few to make a pattern slow."""
    pieces = re.findall(r"\d+|[^\W\d]+|.", text, re.DOTALL)
    start = random.randint(0, len(pieces))
    if random.random() < 0.1:
        pieces[start:start] = pieces[start : start + random.randint(1, 5)] * 60
    number = str(random.randrange(random.choice((13, 62, 10_000))))
    new = random.choice(random.choice((words or TEXTS, words or TEXTS, TEXTS, [number, ""])))
    pieces[start : start + random.randrange(2)] = [new]
    return "".join(pieces)


def vary_bytes(data, random, words):
    return vary_text(data.decode(errors="replace"), random, words).encode(errors="surrogatepass")


def vary_tree(tree, random, words, keys=()):
    """Change one place of a JSON or TOML document. `keys` are those that it might also have."""
    places = list(_places(tree))
    if not places:
        return
    holder, key = random.choice(places)
    old = holder[key]
    other_holder, other_key = random.choice(places)
    akin = [h[k] for h, k in places if k == key]
    new = deepcopy(random.choice(random.choice((VALUES, words, akin, [other_holder[other_key]]))))
    match random.randrange(8):
        case 0:
            del holder[key]
        case 1 if isinstance(holder, dict):
            holder[random.choice([*keys, str(other_key)])] = new
        case 2 if isinstance(holder, dict):
            holder[vary_text(key, random, words)] = holder.pop(key)
        case 3 | 4 if isinstance(old, str):
            holder[key] = vary_text(old, random, words)
        case 3 | 4 if type(old) in (int, float):
            holder[key] = random.choice(NUMBERS)
        case _:
            holder[key] = new


def vary_lines(data, random, words, keys=()):
    """Change a value in JSON lines, or move, double or drop a line."""
    try:
        lines = [json.loads(line) for line in data.splitlines()]
    except (ValueError, RecursionError):
        return data
    if lines and random.random() < 0.25:
        line = lines.pop(random.randrange(len(lines)))
        for _ in range(random.randrange(3)):
            lines.insert(random.randint(0, len(lines)), line)
    else:
        vary_tree(lines, random, words, keys)
    return as_lines(lines)


def vary_story(data, random, words, keys=()):
    """Change the JSON lines after a first line, which says whose they are."""
    first, _, lines = data.partition(b"\n")
    return first + b"\n" + vary_lines(lines, random, words, keys)


def as_lines(values):
    return b"".join(json.dumps(value, separators=(",", ":")).encode() + b"\n" for value in values)


def _places(tree):
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from _places(tree[key])
