"""Models, and training them on one node's data."""
