"""The list of bundled specs, and the source of one."""

import json

from gamelang.support import files


def test_every_bundled_spec_is_listed_once_in_its_group(cli):
    listed = json.loads(cli("examples", "--json").stdout)["examples"]
    assert sorted(each["name"] for each in listed) == sorted(files.bundled_specs())
    assert list(listed[0]) == ["name", "summary", "group"]
    groups = {each["name"]: each["group"] for each in listed}
    assert [groups[name] for name in ("rain", "jamming", "example-1", "dilemma")] == [
        "start here",
        "applications",
        "the papers",
        "libraries",
    ]


def test_the_list_has_a_heading_for_each_group(cli):
    lines = cli("examples").stdout.splitlines()
    headings = [line for line in lines if line and not line.startswith(" ")]
    assert headings == ["Start here:", "Applications:", "The papers:", "Libraries:"]
    assert lines[1].split()[:3] == ["rock-paper-scissors", "The", "smallest"]


def test_one_spec_is_printed_whole(cli):
    source = files.bundled_specs()["admission"].read_text("utf-8")
    assert cli("examples", "admission.game").stdout == source
    assert json.loads(cli("examples", "admission", "--json").stdout)["source"] == source
    assert "did you mean `admission`" in cli("examples", "admision").stderr
