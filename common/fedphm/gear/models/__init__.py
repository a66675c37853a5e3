"""The gear model, and how it grades levels that it never saw."""
