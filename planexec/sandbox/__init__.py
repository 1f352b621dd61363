"""Confines commands with the operating system's own means. Start at `sandbox.py`."""
