"""Expanding a secret seed into the masks of secure aggregation.

Flower folds each seed to 32 bits for the Mersenne Twister, and all of those can be tried in
minutes. Both sides put this function in its place.
"""

import hashlib
import math

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from fedphm.types import Array


def expand_seed(seed: bytes, modulus: int, shapes: list[tuple[int, ...]]) -> list[Array]:
    """Uniform whole numbers below `modulus`, a power of two, from ChaCha20's key stream."""
    # A seed makes one mask only, so the nonce can be constant.
    cipher = algorithms.ChaCha20(hashlib.sha256(seed).digest(), nonce=bytes(16))
    stream = Cipher(cipher, mode=None).encryptor()
    words = (np.frombuffer(stream.update(bytes(8 * math.prod(shape))), "<i8") for shape in shapes)
    return [
        (each & (modulus - 1)).reshape(shape) for each, shape in zip(words, shapes, strict=True)
    ]
