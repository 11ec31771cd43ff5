"""Reads and writes CSV files as people and spreadsheets save them.

There are two readers. `records` reads rows under a header, such as a log, into a `table` of `columns`, with `arrow` for
large files. `matrix` reads a rectangle of numbers, such as a payoff table, with the help of `layout`, `pairs`,
`margins` and `diagonal`. Both build on `sources` (a file's text), `rows` (its cells), `cells` (labels) and `numerals`
(numbers). `writing` is the one writer.

In this package a *cell* is a cell of a spreadsheet, not a state with two actions.
"""
