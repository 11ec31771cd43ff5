"""Resolves names, checks types and turns the syntax tree into the terms of `ir`.

Start with `model`, which checks the declarations that make the game, and `programs`, which checks a strategy, learner
or classifier against the compiled game. Both use `expressions`. The built-in functions are in `builtins`.
"""
