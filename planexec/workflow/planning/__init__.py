"""From a task to an approved plan."""
