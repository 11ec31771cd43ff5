"""Writes the strategies that gamelang finds as .game source, so that users can read, edit and play them.

Start with `strategy_source`, which writes a file that holds a game and its strategies.
"""
