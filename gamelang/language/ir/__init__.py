"""The intermediate representation: typed scalar terms, their constructors and constant folding. Start with `terms`."""
