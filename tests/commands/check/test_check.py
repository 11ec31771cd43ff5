"""The sizes and program classes that `check` reports."""

import json


def test_an_episodic_game_gives_its_sizes_with_and_without_the_steps(cli):
    found = json.loads(cli("check", "patrol", "--json").stdout)
    assert (found["states"], found["unrolled_states"], found["cells"]) == (3, 7, 7 * 4)
    assert [each["class"] for each in found["programs"]] == ["stationary", "general", "general"]
    shown = cli("check", "patrol").stdout
    assert "3 states; over all steps, 7 states, 28 cells" in shown and "for ever" not in shown


def test_a_family_is_counted_even_where_one_range_depends_on_another(cli, tmp_path):
    spec = tmp_path / "family.game"
    spec.write_text("actions a: x, y reward a = 0 family f(n in 1..4, k in 1..n) = if t % n < k then x else y")
    assert "10 members" in cli("check", str(spec)).stdout
