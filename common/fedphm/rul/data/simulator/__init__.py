"""Made-up fleets, for trying the system where real ones cannot be had, and for testing it.

The sensors follow no thermodynamics, so the data supports no claim about accuracy.
"""

from fedphm.rul.data.simulator.engine import ENGINES
from fedphm.rul.data.simulator.nasa_format import simulate_fleet

__all__ = ["ENGINES", "simulate_fleet"]
