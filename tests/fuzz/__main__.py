"""Runs one target under atheris: `python -m fuzz TARGET FOLDER [libFuzzer's options]`.

FOLDER keeps the corpus, and one input for each place at which the target failed.
"""

import importlib
import os
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

import atheris

name, kept, *options = sys.argv[1:]
corpus = Path(kept, name)
corpus.mkdir(parents=True, exist_ok=True)
failed_at = set()

# Away from the user's own state root, keys and host settings.
for variable in set(os.environ) - {"PATH", "TMPDIR"}:
    del os.environ[variable]
os.environ.update(HOME=str(Path(kept, "home").resolve()), TZ="UTC")


def vary(data, most_bytes, seed):
    random = Random(seed)
    if random.random() < 0.2:
        return atheris.Mutate(data, most_bytes)
    return target.vary(data, random)[:most_bytes]


def check(data):
    try:
        with tempfile.TemporaryDirectory() as folder:
            target.check(data, Path(folder))
    except Exception as error:  # noqa: BLE001 - it is reported, and the search goes on
        last = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{name}-{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if place not in failed_at:
            failed_at.add(place)
            Path(kept, place).write_bytes(data)
            print(f"FAULT {place}\n{traceback.format_exc()}", file=sys.stderr)


# The product imports lazily, so the hook stays in place for the whole run.
with atheris.instrument_imports(include=["pactive_core", "pactive_adapters", "cronsim"]):
    target = importlib.import_module(f"fuzz.{name}")
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = ["-max_len=20000", "-len_control=0", "-timeout=10", f"-artifact_prefix={kept}/"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *options], check, custom_mutator=vary)
    atheris.Fuzz()
