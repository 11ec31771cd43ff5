"""Playing games: the engine, the players, regret, matches and logs."""
