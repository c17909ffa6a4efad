"""The project as a whole: its generated files and the direction of its imports."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

from docs.generate import generated

ROOT = Path(__file__).parents[1]
COMPONENTS = {"readers", "samplers", "filters", "descriptors", "encoders", "classifiers"}
LAYERS = [
    {"errors", "cores", "compiled", "extras", "folders", "progress", "spreadsheet_text"},
    {"data"},
    {"numerics", "networks"},
    {"registry", "plugin", "writers", *COMPONENTS},
    {"study"},
    {"pipeline", "findings"},
    {"evaluation", "simulation"},
    {"report", "models", "checking"},
    {"api", "sklearn", "testing"},
    {"cli", "__main__", "__init__"},
]


def test_generated_files_are_current():
    for path, text in generated().items():
        assert path.read_text(encoding="utf-8") == text, "run: python docs/generate.py"


def imports():
    """Each part of the package with another that it imports, also inside a function."""
    for path in (ROOT / "medfeat").rglob("*.py"):
        own = path.relative_to(ROOT / "medfeat").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                within = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    package, part, *_ = f"{within}{alias.name}.__init__".split(".")
                    if package == "medfeat" and part != own:
                        yield own, part


def test_imports_run_one_way():
    level = {name: number for number, layer in enumerate(LAYERS) for name in layer}
    pairs = set(imports())
    assert [(own, used) for own, used in pairs if level[used] > level[own]] == []
    order = TopologicalSorter()
    for own, used in pairs:
        order.add(own, used)
    order.prepare()  # raises for a circle within a layer
