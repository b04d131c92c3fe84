"""What stands behind `spanwatch hcg`."""
