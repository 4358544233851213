"""The quick ways to sort and number integers give what NumPy gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scopescore.data.numbers import lie_within
from scopescore.data.ordering import distinct, order_by, ranks, stable_order

NEAR, FAR = st.integers(-3, 9), st.integers(-(2**63), 2**63 - 1)


@given(st.lists(NEAR) | st.lists(NEAR | FAR) | st.lists(NEAR.map(lambda value: value + 2**62)))
def test_as_numpy(values):
    values = np.array(values, np.int64)
    unique, inverse = np.unique(values, return_inverse=True)
    for ours, theirs in (
        (distinct(values), unique),
        (ranks(values), inverse),
        (stable_order(values), values.argsort(kind="stable")),
        (order_by(values, values[::-1]), np.lexsort((values[::-1], values))),
    ):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -11, 11, 10])
def test_one_value_decides_whether_all_lie_within(size, value):
    for at in (0, size // 2, size - 1):
        values = np.linspace(-10, 10, size)
        values[at] = value
        assert lie_within(values, 10) == (value == 10)
