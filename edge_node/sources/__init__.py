"""Where a node's samples come from: sensors, other programs, recordings, a simulation."""
