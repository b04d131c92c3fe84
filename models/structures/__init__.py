"""Simulated structures. Damage changes their mass or stiffness, never the signal."""
