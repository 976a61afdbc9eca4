"""The graph language: tokens, then statements, then what they add to a graph."""
