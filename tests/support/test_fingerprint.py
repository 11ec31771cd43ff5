"""The fingerprint under which a module's kernels are cached changes with every source that they depend on."""

from pathlib import Path

import pytest

import gamelang
from gamelang.support import cache

SOURCES = {
    "top.py": "from gamelang.helper import (\n    first,  # (a comment)\n    second,\n)\n",
    "helper.py": "from gamelang.outer.inner import deep as renamed, sibling\n",
    "outer/inner/deep.py": "from gamelang.outer.inner.deepest import CONSTANT\n",
    "outer/inner/deepest.py": "CONSTANT = 1\n",
    "outer/inner/sibling.py": "from gamelang.helper import first\n",
    "unrelated.py": "CONSTANT = 2\n",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The folder of a small package that the fingerprint reads in place of gamelang's own source."""
    for name, text in SOURCES.items():
        path = tmp_path / "gamelang" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.setattr(cache, "_SOURCE_ROOT", tmp_path)
    return tmp_path / "gamelang"


def fresh_fingerprint(module):
    cache._scan.cache_clear()
    return cache.fingerprint.__wrapped__(module)


@pytest.mark.parametrize("name", SOURCES)
def test_an_edit_changes_the_fingerprint_exactly_if_the_module_imports_that_file(package, name):
    before = fresh_fingerprint("gamelang.top")
    (package / name).write_text(SOURCES[name] + "EDITED = True\n")
    has_changed = fresh_fingerprint("gamelang.top") != before
    assert has_changed == (name != "unrelated.py")


@pytest.mark.parametrize("name", ["top.py", "helper.py", "outer/inner/deep.py", "outer/inner/deepest.py"])
def test_a_missing_module_is_an_error(package, name):
    (package / name).unlink()
    with pytest.raises(ModuleNotFoundError, match=Path(name).stem):
        fresh_fingerprint("gamelang.top")


def test_unrelated_modules_have_different_fingerprints():
    assert cache.fingerprint("gamelang.model.bracket") != cache.fingerprint("gamelang.support.errors")


def test_every_module_that_compiles_code_has_a_fingerprint():
    root = Path(gamelang.__file__).parent
    paths = [path for path in root.rglob("*.py") if "gamelang.support.jit import" in path.read_text("utf-8")]
    modules = [".".join(path.relative_to(root.parent).with_suffix("").parts) for path in paths]
    assert len(set(map(cache.fingerprint, modules))) == len(modules) > 10
