"""What all envelopes share. Start with `envelope`, the interface.

- Points and units: `frequencies`, `units`, `window`, `penalties`, `scaled`.
- Games against a fixed opponent: `best_responses`, `restricted_game`, `empirical_strategy`.
- What the dynamics allow: `flows`, `occupation`, `state_branching`, `passage`.
- Convex hulls: `hull`, `master`, `projection`.

Throughout, y is a vector of frequencies, and f and g are stationary strategies of P1 and P2, each an array over that
player's state-action pairs. A rate ρ is a reward r per unit of duration τ, and a level is an envelope's value.
"""
