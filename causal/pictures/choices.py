"""The options of compositing, for the command line's help, which must not wait for torch."""

CHANGES = {"automatic": None, "things": False, "light": True}
"""What an edit is of, and so whether a change of colour all over it is meant."""
