"""What `lint-imports` cannot express."""

from graphlib import TopologicalSorter

import pytest


def test_no_modules_import_each_other_but_for_annotations():
    """Imports inside functions count. The error names the modules of a cycle."""
    grimp = pytest.importorskip("grimp", reason="it comes with import-linter")
    packages = "pactive_core", "pactive_adapters", "pactive_cli"
    graph = grimp.build_graph(*packages, exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    TopologicalSorter(imports).prepare()
