"""The pricing step of column generation for `cbe`: finds cheap best-response pairs, and proves bounds on their cost.

Start with docs/internals/certification.md, which defines the terms and names the function for each step of the proofs.
`pricing` is the entry point, and `equation` holds the arrays that the other modules read. Then:

- Local search, for the upper end of a bracket: `polish`.
- Branch and bound, for the lower end: `box`, `branch`, `contraction`, `relax`, `potential`, `choice` and `schedule`.
- The lower end in queues: `cover` and `enclosure`.
- The lower end of a guarantee in larger games: `elimination`, `differences` and `coupling`.
"""
