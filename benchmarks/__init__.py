"""Benchmarks. Run one with `uv run python -m benchmarks.NAME`; docs/benchmarks.md has the figures."""
