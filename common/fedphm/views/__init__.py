"""Charts and text, for people to read."""
