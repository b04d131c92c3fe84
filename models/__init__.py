"""Pure numerics: no I/O, no clock, no imports from the other packages."""
