"""Faults to start a `fedphm` process with, as its `prepare`."""

import sys


def without_pygal():
    sys.modules["pygal"] = None
