"""How well an editor does over many edits: the three axioms, rates and distances."""
