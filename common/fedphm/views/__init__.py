"""Charts, text and pages, for people to read."""
