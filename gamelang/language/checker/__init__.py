"""Names, types and constants: a syntax tree to a checked spec."""
