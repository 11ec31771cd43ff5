"""Parses .game text into a syntax tree. Start with `parser`; the grammar is grammar/game.lark."""
