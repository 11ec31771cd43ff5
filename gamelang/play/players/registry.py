"""The built-in players that are written in Python, by name."""

# Each names a function here, `make(name, game, seat, setup, **arguments) -> Entrant`, that is imported only if used.
BUILT_IN = {
    "uniform": "stationary:uniform",
    "minimax": "stationary:minimax",
    "op_exp3": "op_exp3:OpExp3",
    "adaptive_op_exp3": "adaptive_op_exp3:AdaptiveOpExp3",
    "approach": "approach:approach",
    "blackwell": "blackwell:blackwell",
    "calibrated": "calibrated:Calibrated",
    "dominate": "dominance:dominate",
}
