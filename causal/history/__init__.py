"""The history on disk: every run of the nodes that have a viewer, with its takes (results)."""
