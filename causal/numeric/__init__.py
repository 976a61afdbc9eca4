"""Numbers as values. Judges and models use them too, so they need none of the graph's libraries."""
