"""How well an editor does over many edits: the three axioms, rates and distances.

Whether an edit worked: judges, verdicts, distances and the three axioms.
"""
