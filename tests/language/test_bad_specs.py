"""Each spec in bad_specs/ gives the message recorded beside it. Set RECORD=1 to record them again."""

import os
from pathlib import Path

import pytest

import gamelang

FOLDER = Path(__file__).parent / "bad_specs"


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.game")))
def test_message(name, monkeypatch):
    monkeypatch.chdir(FOLDER)
    with pytest.raises(gamelang.GamelangError) as caught:
        gamelang.check(f"{name}.game")
    message = caught.value.render() + "\n"
    recorded = Path(f"{name}.txt")
    if os.environ.get("RECORD"):
        recorded.write_text(message, encoding="utf-8")
    assert message == recorded.read_text(encoding="utf-8")
    assert f"--> {name}.game:" in message
    assert "^" in message
