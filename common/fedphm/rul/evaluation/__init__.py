"""Metrics and plots of forecasts."""
