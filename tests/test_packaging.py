"""The wheel holds every package, and the subpackages import nothing."""

import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
INITS = sorted((ROOT / "gamelang").rglob("__init__.py"))


def test_every_package_is_listed_for_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    packages = {".".join(path.parent.relative_to(ROOT).parts) for path in INITS}
    assert set(settings["packages"]) == packages | set(settings["package-dir"])


def test_a_subpackage_holds_only_its_docstring():
    """The kernel cache's fingerprint would miss a name that an `__init__.py` passed on."""
    for path in INITS:
        if path.parent != ROOT / "gamelang":
            module = ast.parse(path.read_text(encoding="utf-8"))
            assert ast.get_docstring(module) and len(module.body) == 1, path
