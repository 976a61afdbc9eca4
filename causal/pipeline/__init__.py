"""From photographs to finished photographs: the one path behind every way to edit."""
