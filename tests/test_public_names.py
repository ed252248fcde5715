"""The tables from which public names load, and what type checkers are told of them."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import pactive_core
from pactive_core import _api, adapter


@pytest.mark.parametrize(("module", "typed"), [(pactive_core, _api), (adapter, adapter)])
def test_each_name_loads_from_the_module_that_type_checkers_are_told(module, typed):
    told = {
        (node.module, alias.name)
        for node in ast.walk(ast.parse(Path(typed.__file__).read_text()))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname == alias.name
    }

    assert told == {(home, n) for home, names in module._EXPORTS.items() for n in names.split()}
    for _, name in told:
        getattr(module, name)


def test_what_a_launcher_needs_loads_neither_the_model_nor_the_store():
    code = (
        "import sys; from pactive_core import Host, Plan\n"
        "from pactive_core.adapter import write_files\n"
        "assert not {'msgspec', 'pactive_core.model'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
