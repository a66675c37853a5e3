"""The commands, by who runs them."""
