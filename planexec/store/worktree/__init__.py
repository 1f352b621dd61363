"""A branch and a working tree of the run's own."""
