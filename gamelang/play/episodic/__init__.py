"""Policies for one episode: how a player's is revealed, what it is worth against another, and the best in hindsight."""
