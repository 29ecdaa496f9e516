import math
import re

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from labelsieve.io.cells import are_plain_numbers, as_text, has_value, parse_numbers

PLAIN = r"(?!0[0-9])-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?"


@given(st.lists(st.from_regex(PLAIN, fullmatch=True), min_size=1, max_size=5))
def test_plain_numbers_are_read_exactly_as_python_reads_them(texts):
    expected = [float(text) if math.isfinite(float(text)) else np.nan for text in texts]
    cells = pd.Series(["", *texts], dtype=object)
    assert are_plain_numbers(cells)
    np.testing.assert_array_equal(parse_numbers(cells), [np.nan, *expected])


@given(st.lists(st.none() | st.text("01.-e\n٣", max_size=4), max_size=3))
def test_one_cell_that_is_no_plain_number_is_noticed(cells):
    plain = all(cell == "" or re.fullmatch(PLAIN, cell or "") for cell in cells)
    assert are_plain_numbers(pd.Series(["1", *cells], dtype=object)) == plain


def test_repeated_placeholders_are_found_in_every_row():
    text = as_text(pd.Series(["N/A", "1", None, "n/a", "nanny", "N/A", "1"], dtype=object))
    assert has_value(text).tolist() == [False, True, False, False, True, False, True]
