"""A whole site on this machine."""
