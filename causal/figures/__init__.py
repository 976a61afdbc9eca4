"""Pictures of diagrams, bounds, thetas and edits, as RGB arrays."""
