"""Each module has `run(seed, ...)`, which gives trials, and `summarise(trials)`."""
