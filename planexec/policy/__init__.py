"""Decisions, free of sessions: the same functions serve planexec's own hooks and the installed ones."""
