"""From batches of samples to alarms, with no I/O."""
