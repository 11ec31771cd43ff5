"""Solvers for matrix games, Markov chains, Markov decision processes and zero-sum stochastic games.

Start with `value` (the value of a game), `response` (a best response) or `structure` (which assumptions a game meets).
The first two state their question as a `problem.Problem` and pass it down: `refine` sets the precision, `solve` picks
the method, `newton` iterates, and `shapley` proves the bounds. docs/concepts/values.md explains those proofs.

Throughout, `f` is a stationary strategy of P1 and `g` one of P2: a probability for each state-action pair of that
player. A seat is 0 for P1, who maximises, and 1 for P2, who minimises.
"""
