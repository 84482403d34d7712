import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.ragged import gather, offsets_of, ranges


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 9), max_size=4), min_size=1), st.data())
def test_chosen_rows_are_those_of_a_list_of_lists(rows, data):
    chosen = np.array(data.draw(st.lists(st.integers(0, len(rows) - 1))), int)
    values = np.array([value for row in rows for value in row], int)
    offsets = offsets_of([len(row) for row in rows])
    found, starts = gather(values, offsets, chosen)
    assert [part.tolist() for part in np.split(found, starts[1:])[:-1]] == [rows[i] for i in chosen]
    assert values[ranges(offsets[chosen], np.diff(offsets)[chosen])].tolist() == found.tolist()
