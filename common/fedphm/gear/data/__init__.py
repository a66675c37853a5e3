"""Vibration recordings: listing, reading, simulating and splitting them."""
