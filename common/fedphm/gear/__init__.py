"""Gear-pitting severity from vibration, after Liu (2023)."""
