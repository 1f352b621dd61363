"""Whole copies of a working tree, for evidence and for worktrees. Start at `filling`."""
