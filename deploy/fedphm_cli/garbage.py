"""Keeping Python's garbage collector away from the million objects that imports make."""

import gc

_USUAL = gc.get_threshold()


def defer() -> None:
    """Collect rarely, which suits importing and any short command."""
    gc.set_threshold(200_000)


def settle(*needed: object) -> None:
    """Collect as usual from now on, but never look again at what exists.

    Pass the lazy imports that are still `needed`: naming one loads it, so it settles with the rest.
    """
    gc.freeze()
    gc.set_threshold(*_USUAL)
