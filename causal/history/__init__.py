"""Every run and take of the nodes that have a viewer, kept on disk within a size."""
