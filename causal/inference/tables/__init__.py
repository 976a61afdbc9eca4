"""Tables of observations: reading them, and the chances that they imply."""
