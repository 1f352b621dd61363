"""Any Markdown plan: reading it, linting it and writing it out."""
