"""A function that a spec imports keeps its meaning when a built-in function has the same name."""

import pytest

import gamelang


@pytest.mark.parametrize("name", ["poisson", "geometric", "has_goal", "sort", "beta"])
def test_an_imported_function_hides_a_built_in_one(name, tmp_path):
    (tmp_path / "library.game").write_text(f"let {name}(k) = k + 1")
    spec = tmp_path / "spec.game"
    spec.write_text(f'import "library.game" actions p: 0..3 reward p = {name}(2) strategy s for p = {name}(1)')
    game = gamelang.load(spec)
    assert game.reward.mean.tolist() == [3] * 4
    assert gamelang.check(game).programs[0].category == "stationary"
