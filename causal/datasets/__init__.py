"""Editing and scoring folders of pictures."""
