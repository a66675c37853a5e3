"""Remaining useful life of engines, from their sensor histories."""
