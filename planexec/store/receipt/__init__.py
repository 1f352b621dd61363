"""Adds a run's events up into its `Result`. That is for people and programs to read: it decides nothing."""
