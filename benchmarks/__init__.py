"""Benchmarks. Each module prints the Markdown tables of `docs/figures.md`."""
