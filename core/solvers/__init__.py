"""One solver for each kind of simulation."""
