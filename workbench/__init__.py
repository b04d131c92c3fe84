"""The `spanwatch` command."""
