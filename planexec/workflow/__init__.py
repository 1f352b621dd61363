"""A run, with a module for each phase. Start at `main.py`."""
