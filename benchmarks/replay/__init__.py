"""Real sessions, made again through the real Claude Code and one meter."""
