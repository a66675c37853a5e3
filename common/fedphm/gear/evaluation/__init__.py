"""Metrics, plots and experiments on grades."""
