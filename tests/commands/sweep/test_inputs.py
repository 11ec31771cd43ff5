"""A worker finds its copies of the user's files, whichever system each of the two has."""

import base64
import json
from importlib.metadata import version
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from gamelang.commands.sweep import worker
from gamelang.commands.sweep.inputs import Inputs
from gamelang.support import files

SPEC = "import {rules}  actions a: x, y  actions b: x, y  reward a = table({near})[a][b] + far[a][b]"


@pytest.mark.parametrize(
    ("folder", "spec", "near", "rules", "far"),
    [
        ("C:\\Users\\me", "specs\\a.game", "data\\near.csv", "D:/lib/rules.game", "\\\\server\\share\\far.csv"),
        ("D:\\", "C:\\specs\\a.game", "../near.csv", "D:\\lib\\rules.game", "e:\\far.csv"),
        ("\\\\server\\share\\me", "..\\a.game", "near.csv", "lib/rules.game", "C:/far.csv"),
        ("/home/me", "/specs/a.game", "data/near.csv", "/lib/rules.game", "/far.csv"),
    ],
)
def test_paths_are_read_as_on_the_users_system(tmp_path, monkeypatch, folder, spec, near, rules, far):
    users_path = PurePosixPath if folder.startswith("/") else PureWindowsPath
    texts = {
        users_path(spec): SPEC.format(rules=json.dumps(rules), near=json.dumps(near)),
        users_path(spec).parent / near: "2,0\n0,2\n",
        users_path(spec).parent / rules: f"let far = table({json.dumps(far)})",
        users_path(far): "5,5\n5,5\n",
        users_path(far).with_name("points.csv"): "x,y\n1,0\n",
    }
    contents = {str(path): base64.b64encode(text.encode()).decode() for path, text in texts.items()}
    plan = {
        "version": version("gamelang"),
        "command": "analyze",
        "spec": spec,
        "inputs": Inputs(folder, contents),
        "options": {"envelope": "bayes", "at": list(contents)[-1]},
        "limits": {},
    }

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "stand_in", files.stand_in)  # so that it is put back
    assert worker.prepare(plan, tmp_path) is None
    answer = worker.answer(plan, {"params": {}, "options": {}})
    assert "error" not in answer, answer["error"]
    assert [answer["rows"][index]["lower"] for index in (0, -1)] == pytest.approx([6, 7])
