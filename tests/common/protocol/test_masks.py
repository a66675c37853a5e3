"""The masks of secure aggregation, as Flower's mod and workflow make them."""

from importlib import import_module

import numpy as np
import pytest
from flwr.supercore.primitives.asymmetric import bytes_to_private_key, private_key_to_bytes
from hypothesis import given
from hypothesis import strategies as st

from fedphm.protocol import fixed_point, masks

# Each side's adapter, and the module of Flower in which it replaces the helpers.
SIDES = {
    "fedphm_client.flower": "flwr.client.mod.secure_aggregation.secaggplus_mod",
    "fedphm_server.hosting.flower": "flwr.server.workflow.secure_aggregation.secaggplus_workflow",
}


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("size", [32, 44])  # a node's own seed, and one that two nodes share
def test_every_bit_of_a_seed_changes_the_whole_mask(side, size):
    import_module(side)
    expand = import_module(SIDES[side]).pseudo_rand_gen

    def mask(number):
        return np.hstack(expand(number.to_bytes(size), fixed_point.MODULUS, [(1,), (3,)]))

    seed = int.from_bytes(np.random.default_rng(0).bytes(size))
    singly = [seed ^ 1 << bit for bit in range(8 * size)]
    # These pairs cancel when a seed is folded to 32 bits.
    in_pairs = [seed ^ 1 << bit ^ 1 << bit + 32 for bit in range(8 * size - 32)]
    words = np.hstack([mask(each) for each in (seed, *singly, *in_pairs)])
    assert len(set(words)) == len(words)
    assert 0 <= words.min() < words.max() < fixed_point.MODULUS
    assert words.mean() / fixed_point.MODULUS == pytest.approx(0.5, abs=0.03)


@given(secret=st.binary(min_size=32, max_size=32), order=st.permutations(range(5)))
def test_a_seed_comes_back_from_enough_shares_and_not_from_fewer(secret, order):
    shares = masks.split_secret(secret, 3, 5)
    assert masks.combine_shares([shares[n] for n in order[:3]]) == secret
    assert masks.combine_shares([shares[n] for n in order[:2]]) != secret


def test_a_key_comes_back_from_its_shares():
    key, public = masks.key_pair()
    shares = masks.split_secret(private_key_to_bytes(key), 3, 4)
    assert bytes_to_private_key(masks.combine_shares(shares[1:])).public_key() == public
