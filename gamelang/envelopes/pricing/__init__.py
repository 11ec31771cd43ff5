"""The pricing step of column generation: finds points of a hull, and proves bounds on it."""
