"""Imports in the Python package point one way, also those inside functions or for type checkers."""

import ast
import graphlib


def test_there_is_no_import_cycle(repo):
    root = repo / "sdk/python/src/cedar_engine"
    files = {file.relative_to(root).with_suffix("").parts: file for file in root.rglob("*.py")}
    imports = {}
    for module, file in files.items():
        imports[module] = set()
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
                for alias in node.names:
                    candidates = (*base, alias.name), base, (*base, "__init__")
                    imports[module].add(next(found for found in candidates if found in files))
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(files)
