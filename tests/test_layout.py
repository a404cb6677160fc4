"""Imports point one way, and a model file needs nothing of ours."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import zoo
from zoo.tasks import TASKS
from zoo.training.recipes import MODELS

PACKAGE = Path(zoo.__file__).parent
LAYERS = [  # a module imports from its own part, and from the layers before its own
    {"errors", "progress", "models"},
    {"document", "files", "kernels", "ranks"},
    {"schema", "facts", "batching", "text"},
    {"evidence", "components", "studies"},
    {"graph"},
    {"report"},
    {"formats", "weights"},
    {"corpora", "linking"},
    {"metrics"},
    {"tasks"},
    {"pipeline", "training", "export"},
    {"cli"},
]
MODEL_FILES = sorted(set(PACKAGE.glob("models/*.py")) - {PACKAGE / "models/__init__.py"})


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    level = {part: number for number, parts in enumerate(LAYERS) for part in parts}
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path):
            top, _, rest = name.partition(".")
            assert top != "transformers", path
            if top == "zoo" and (part := rest.partition(".")[0]) != own:
                assert level[part] < level[own], f"{path} imports {name}"


@pytest.mark.parametrize("path", MODEL_FILES, ids=lambda path: path.stem)
def test_a_model_file_needs_only_torch_einops_and_the_standard_library(path):
    assert {name.partition(".")[0] for name in imports(path)} <= {"torch", "einops", *sys.stdlib_module_names}


def test_every_model_has_a_file_a_task_and_a_recipe():
    assert list(TASKS) == list(MODELS)
    assert {name.replace("-", "_") for name in MODELS} == {path.stem for path in MODEL_FILES} - {
        "encoder",
        "low_rank",
        "constraint_decoding",
    }


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(PACKAGE.parent).parts) for path in PACKAGE.rglob("__init__.py")}
    assert set(listed) == found | {"zoo.shipped"}


def test_commands_without_a_model_do_not_import_torch():
    code = (
        "import sys, zoo.cli, zoo.metrics.evaluation; zoo.cli.main(['models']); zoo.cli.main(['data']); "
        "assert 'torch' not in sys.modules"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=PACKAGE.parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "term-classifier" in result.stdout and "gutbrainie" in result.stdout
