"""Everything that can take a seat, in one catalogue."""
