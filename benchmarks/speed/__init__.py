"""planexec's own time. Each figure is a median, and each ratio is measured side by side."""
