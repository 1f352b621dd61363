"""A run. `main.py` has it on one screen, and each phase has a folder."""
