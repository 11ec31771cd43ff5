"""Random episodic games of any size, with fixed, switching and adaptive opponents."""

import numpy as np

import gamelang


def random_game(seed, states=3, horizon=3, actions=2, random_start=False):
    rng = np.random.default_rng(seed)
    shape = (horizon, states, actions, actions)
    last = actions - 1
    return gamelang.parse(f"""
        horizon = {horizon}
        state s: 0..{states - 1} = {f"uniform(0..{states - 1})" if random_start else 0}
        actions p1: 0..{last}
        actions p2: 0..{last}
        let moves = {(rng.dirichlet(np.full(states, 0.5), shape) + 0.001).round(3).tolist()}
        let pays = {rng.random(shape).round(2).tolist()}
        let habits = {(rng.dirichlet(np.full(actions, 0.5), (2, horizon, states)) + 0.01).round(2).tolist()}
        transition s = weighted(to: moves[step][s][p1][p2][to] for to in 0..{states - 1})
        reward p1 = pays[step][s][p1][p2]

        strategy fixed for p2 = weighted(b: habits[0][step][s][b] for b in 0..{last})
        strategy switching for p2 = weighted(b: habits[episode // 10 % 2][step][s][b] for b in 0..{last})
        strategy adaptive for p2 {{
          memory seen[x in states(), a in 0..{last}] = 0
          play argmax(b: sum(seen[state][a] * payoff(b, a) for a in 0..{last}) for b in 0..{last})
          update {{ seen[state][other] += 1 }}
        }}
        strategy wary for p2 {{
          memory habit = 0
          play weighted(b: habits[habit][step][s][b] for b in 0..{last})
          update {{ if step == horizon - 1 {{ habit = other % 2 }} }}
        }}
    """)
