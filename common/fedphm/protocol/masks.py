"""The helpers of Flower's SecAgg+ that both sides replace, each by a plain call to a library.

Flower folds a mask's seed to 32 bits for the Mersenne Twister, and all of those can be tried in
minutes. Its keys and its secret sharing are sound, but cost as much as a round of training.
"""

import hashlib
import math
from types import ModuleType

import numpy as np
from Crypto.Protocol.SecretSharing import Shamir
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from fedphm.types import Array

_BLOCK = 16  # bytes that Shamir's scheme shares at a time


def replace_helpers(module: ModuleType) -> None:
    """In Flower's mod or workflow, which import them by name."""
    vars(module).update(
        pseudo_rand_gen=expand_seed,
        generate_key_pairs=key_pair,
        create_shares=split_secret,
        combine_shares=combine_shares,
    )


def expand_seed(seed: bytes, modulus: int, shapes: list[tuple[int, ...]]) -> list[Array]:
    """Uniform whole numbers below `modulus`, a power of two, from ChaCha20's key stream."""
    # A seed makes one mask only, so the nonce can be constant.
    cipher = algorithms.ChaCha20(hashlib.sha256(seed).digest(), nonce=bytes(16))
    stream = Cipher(cipher, mode=None).encryptor()
    words = (np.frombuffer(stream.update(bytes(8 * math.prod(shape))), "<i8") for shape in shapes)
    return [
        (each & (modulus - 1)).reshape(shape) for each, shape in zip(words, shapes, strict=True)
    ]


def key_pair() -> tuple[ec.EllipticCurvePrivateKey, ec.EllipticCurvePublicKey]:
    key = ec.generate_private_key(ec.SECP256R1())
    return key, key.public_key()


def split_secret(secret: bytes, threshold: int, count: int) -> list[bytes]:
    """Each share is its number, then its part of every block.

    A seed fills its blocks. A key is PEM text, which does not mind blank lines at its end.
    """
    blocks = [block.ljust(_BLOCK, b"\n") for block in _blocks(secret)]
    parts = [dict(Shamir.split(threshold, count, block, ssss=False)) for block in blocks]
    return [bytes([n]) + b"".join(part[n] for part in parts) for n in range(1, count + 1)]


def combine_shares(shares: list[bytes]) -> bytes:
    numbers = [share[0] for share in shares]
    by_block = zip(*(_blocks(share[1:]) for share in shares), strict=True)
    return b"".join(
        Shamir.combine(list(zip(numbers, parts, strict=True)), ssss=False) for parts in by_block
    )


def _blocks(content: bytes) -> list[bytes]:
    return [content[start : start + _BLOCK] for start in range(0, len(content), _BLOCK)]
