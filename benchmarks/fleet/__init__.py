"""A simulated fleet on loopback: the lab's real answers, multiplied."""
