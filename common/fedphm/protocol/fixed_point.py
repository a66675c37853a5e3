"""Sums in fixed point, as whole digits that pass through Flower's SecAgg+ unchanged.

SecAgg+ clips each value to a range and rounds it at random to 31 bits. Writing a value as a few
digits, each a whole number within that range, leaves it nothing to clip or round. Digits add up
place by place, so the total of the digits is the digits of the total.
"""

import math

import numpy as np

from fedphm.protocol.sums import Schema, Sum
from fedphm.types import Array, Arrays

_BITS = 29
CLIPPING_RANGE = 2**_BITS
QUANTIZATION_RANGE = 2 * CLIPPING_RANGE  # so that one step of the quantizer is exactly 1
MODULUS = 2**42  # room for the total of 2,048 nodes
_FRACTION_BITS = {"float32": 40, "float64": 80}


def _places(declared: Sum) -> list[float]:
    """What one unit of each digit is worth, largest first."""
    lowest = 0 if declared.whole else -_FRACTION_BITS[declared.dtype]
    if declared.step:
        lowest = math.floor(math.log2(declared.step))
    highest = math.log2(max(-declared.low, declared.high, 2.0 ** (lowest + 1)))
    count = math.ceil((highest - lowest) / _BITS)
    return [2.0 ** (lowest + _BITS * place) for place in reversed(range(count))]


def length(schema: Schema) -> int:
    return sum(math.prod(each.shape) * len(_places(each)) for each in schema.values())


def encode(sums: Arrays, schema: Schema) -> Array:
    """`sums` must be within the schema's bounds, as `find_fault` ensures."""
    digits = []
    for name in sorted(schema):
        rest = sums[name].astype(np.float64).ravel()
        for place in _places(schema[name]):
            digits.append(np.rint(rest / place))
            rest = rest - digits[-1] * place
    return np.concatenate(digits)


def decode(digits: Array, schema: Schema) -> Arrays:
    sums, start = {}, 0
    for name in sorted(schema):
        places, shape = _places(schema[name]), schema[name].shape
        end = start + len(places) * math.prod(shape)
        sums[name] = np.tensordot(places, digits[start:end].reshape(len(places), *shape), axes=1)
        start = end
    return sums
