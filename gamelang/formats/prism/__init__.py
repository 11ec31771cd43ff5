"""Reads PRISM models and properties, by translating them to .game source.

`syntax` parses, and `model` and `properties` read the trees. `translation` then writes the source: its expressions by
`expressions`, its actions by `interleaving` or `concurrency`, and its objective by `objective`. `reader` compiles that
source like any other, and `marks` leads each error back to its place in the PRISM file.
"""
