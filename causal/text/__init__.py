"""Text for people and from their files: reports, phrasing, spelling and decoding."""
