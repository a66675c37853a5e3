"""An airline's node. With `fedphm`, this package is all that touches its data."""
