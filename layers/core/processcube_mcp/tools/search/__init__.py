"""Filtering and sorting by what a caller may see, for lists, sums and the briefing."""
