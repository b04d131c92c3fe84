"""Measurements of speed, size and endurance, on real processes and a real Mosquitto."""
