"""The coordinator: it runs the rounds, and never reads a training row."""
