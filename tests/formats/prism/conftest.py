"""Fixtures that save a PRISM model as a file, and ask questions of it."""

import pytest

import gamelang


@pytest.fixture
def saved(tmp_path):
    def save(text, name="model.prism"):
        path = tmp_path / name
        path.write_bytes(text.encode())
        return path

    return save


@pytest.fixture
def ask(saved):
    """Returns the analysis of a property of a model."""
    return lambda model, text, **constants: gamelang.analyze(saved(model), property=text, constants=constants)
