"""Properties of the arithmetic that crosses the network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fedphm.io.bundle import pack, unpack
from fedphm.protocol import fixed_point
from fedphm.protocol.messages import Reply
from fedphm.protocol.moments import Moments, moment_sums
from fedphm.protocol.sums import Sum, add_up, counts, merge_sparse_bins


@given(st.integers(0, 2**32), st.floats(-1e9, 1e9), st.floats(1e-3, 1e3), st.integers(1, 6))
def test_two_passes_over_unequal_nodes_give_the_pooled_moments(seed, offset, spread, nodes):
    rng = np.random.default_rng(seed)
    parts = [offset + spread * rng.normal(size=(rng.integers(2, 200), 3)) for _ in range(nodes)]
    pivot = np.zeros((1, 3))
    for _ in range(2):
        pooled = Moments.from_sums(add_up([moment_sums(p, None, pivot, 1) for p in parts]), pivot)
        pivot = pooled.mean
    centred = np.concatenate(parts) - offset
    np.testing.assert_allclose(pooled.mean[0], offset + centred.mean(axis=0), rtol=1e-12, atol=1e-9)
    np.testing.assert_allclose(pooled.std[0], centred.std(axis=0), rtol=1e-7)


@given(arrays(np.float64, (5, 2, 3), elements=st.floats(-1e30, 1e30)), st.integers(0, 20_000_000))
def test_the_total_of_digits_is_the_digits_of_the_total(values, count):
    schema = {"x": Sum(shape=(2, 3), low=-1e30, high=1e30), "n": counts()}
    encoded = [
        fixed_point.encode({"x": each, "n": np.array(float(count))}, schema) for each in values
    ]
    assert all(len(each) == fixed_point.length(schema) for each in encoded)
    assert all(
        (each % 1 == 0).all() and abs(each).max() <= fixed_point.CLIPPING_RANGE for each in encoded
    )
    total = fixed_point.decode(np.sum(encoded, axis=0), schema)
    assert total["n"] == 5 * count
    assert (abs(total["x"] - values.sum(axis=0)) <= 1e-14 * abs(values).sum(axis=0) + 1e-22).all()


@given(arrays(np.int64, (3, 12), elements=st.integers(0, 15)), st.integers(1, 20))
def test_sparse_bins_merge_upwards_and_lose_no_row(histogram, min_rows):
    merged = merge_sparse_bins(histogram, min_rows)
    assert ((merged == 0) | (merged >= min_rows)).all()
    rows = histogram.sum(axis=1)
    assert (merged.sum(axis=1) == np.where(rows >= min_rows, rows, 0)).all()
    assert (merged.cumsum(axis=1) <= histogram.cumsum(axis=1)).all()


def test_a_bundle_keeps_scalars_and_strided_arrays():
    sent = {"scalar": np.array(2.5), "strided": np.arange(6.0).reshape(2, 3).T}
    header, received = unpack(pack({"a": 1}, sent))
    assert header == {"a": 1}
    assert all(np.array_equal(sent[name], received[name]) for name in sent)


@given(st.data())
def test_a_damaged_reply_is_read_or_refused_and_never_crashes_the_reader(data):
    reply = Reply(run="r", kind="train", round=1, name="a", seconds=0, arrays={"x": np.ones(3)})
    content = bytearray(reply.to_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    with pytest.raises(ValueError):  # noqa: PT011
        Reply.from_bytes(bytes(content[: data.draw(st.integers(0, len(content) - 1))]))
    try:
        assert Reply.from_bytes(bytes(content)).kind == "train"
    except ValueError as error:
        assert str(error)  # noqa: PT017
