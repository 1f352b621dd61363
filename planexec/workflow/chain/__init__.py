"""Plans that build on each other: a run for each, and a closing run that merges and checks their work."""
