"""`spanwatch analyse`: recordings in, verdicts out."""
