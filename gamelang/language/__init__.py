"""The compiler of .game files, with a folder for each pass.

`syntax` parses text into a tree, `checker` turns the tree into the typed terms of `ir`, `codegen` turns terms into
machine code, and `explore` runs that code to find the game's states.
"""
