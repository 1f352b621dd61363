"""What is kept on disk: journals, snapshots, worktrees, spending and the audit log."""
