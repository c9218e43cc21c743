"""import-linter orders the packages. This keeps the modules inside them free of circles."""

from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    # Unlike the layers in pyproject.toml, this counts imports under TYPE_CHECKING.
    graph = grimp.build_graph("facecov", cache_dir=None)
    # The top package names its exports for type checkers, and modules read its version.
    modules = graph.modules - {"facecov"}
    imports = {module: graph.find_modules_directly_imported_by(module) & modules for module in modules}
    assert set(TopologicalSorter(imports).static_order()) == modules
