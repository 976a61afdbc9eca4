"""How well an editor does over many edits: distances, round trips, rates and scores."""
