"""Models of 32 px worlds, small enough to embed and to train."""
