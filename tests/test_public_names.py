"""The stubs that list the public names, for type checkers and for lazy loading."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest
from msgspec.structs import fields

import pactive_core
from pactive_core import adapter, events
from pactive_core.features.wiring import SCHEMA
from pactive_core.model.records import Record


@pytest.mark.parametrize("module", [pactive_core, adapter, events])
def test_each_name_that_type_checkers_are_told_loads(module):
    stub = ast.parse(Path(module.__file__).with_suffix(".pyi").read_text())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    homes = {alias.asname: node.module for node in imports for alias in node.names}

    assert set(module.__all__) == homes.keys() - {"__version__"}
    for name, home in homes.items():
        assert getattr(module, name) is getattr(import_module(home), name)
    assert not hasattr(module, "Store")


def test_each_event_is_public_with_the_records_in_it():
    found, pending = set(), [SCHEMA.events]
    while pending:
        kind = pending.pop()
        if not (isinstance(kind, type) and issubclass(kind, Record)):
            pending += get_args(kind)
        elif kind not in found:
            found.add(kind)
            pending += (field.type for field in fields(kind))

    assert [kind for kind in found if getattr(events, kind.__name__, None) is not kind] == []


def test_what_a_launcher_needs_loads_neither_the_model_nor_the_store():
    code = (
        "import sys; from pactive_core import Host, Plan\n"
        "from pactive_core.adapter import write_files\n"
        "assert not {'msgspec', 'pactive_core.model'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
