"""Before anything is spent: trust, models, policy and the worktree."""
