"""Chances learnt by judging pictures: from a folder, or from the model itself."""
