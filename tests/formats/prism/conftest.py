"""Fixtures that save a PRISM model as a file."""

import pytest


@pytest.fixture
def saved(tmp_path):
    def save(text, name="model.prism"):
        path = tmp_path / name
        path.write_bytes(text.encode())
        return path

    return save
