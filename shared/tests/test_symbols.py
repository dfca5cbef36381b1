from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shared.data.symbols import code_points, commonest, numbered


@given(st.lists(st.integers(0, 40)) | st.lists(st.integers(-(2**62), 2**62)) | st.just(list(range(256))))
def test_numbering_equals_sorting(keys):
    keys = np.array(keys, np.int64)
    np.testing.assert_equal(numbered(keys), np.unique(keys, return_inverse=True))


@given(st.lists(st.text("abc猫")))
def test_the_commonest_come_first(pieces):
    counts = Counter(map(ord, "".join(pieces)))
    assert commonest(map(code_points, pieces)) == sorted(counts, key=lambda code: (-counts[code], code))
