"""Faults to start a `fedphm` process with, as its `prepare`."""

import os
import sys


def without_pygal():
    sys.modules["pygal"] = None


def on_terminal(device):
    os.dup2(os.open(device, os.O_WRONLY | os.O_NOCTTY), 2)
