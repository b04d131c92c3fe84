"""The program beside the sensors."""
