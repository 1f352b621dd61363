"""Running checks, and weighing whether they show that a change works."""
