"""The meaning of PRISM's models: their states, choices and probabilities."""

import gamelang


def test_synchronised_modules_move_together_and_draw_independently(saved):
    model = """
        mdp
        module a  x : [0..2];  [go] x=0 -> 0.25 : (x'=1) + 0.75 : (x'=2);  endmodule
        module b = a [x=y] endmodule
    """
    game = gamelang.load(saved(model))
    assert game.states == 5
    assert game.actions[0].available(0) == ("go",)
    assert sorted(game.dynamics.probability[:4]) == [1 / 16, 3 / 16, 3 / 16, 9 / 16]
