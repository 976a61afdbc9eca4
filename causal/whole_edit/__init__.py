"""From photographs to finished photographs in one call, repeating no more than it must."""
