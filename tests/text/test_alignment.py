from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.text import alignment, trees


def test_arcs_are_carried_between_tokenizations():
    text = "Dr. Li can't go"
    theirs = alignment.locate(["Dr.", "Li", "ca", "n't", "go"], text)
    ours = alignment.locate(["Dr", ".", "Li", "can't", "go"], text)
    assert alignment.project([1, 4, 4, 2, -1], theirs, ours) == [2, 0, 4, 4, -1]
    assert alignment.locate(["dr"], text) is None


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.sets(st.integers(1, 15)), st.sets(st.integers(1, 15)), st.randoms())
def test_a_tree_stays_a_tree(their_cuts, our_cuts, random):
    theirs, ours = (list(pairwise([0, *sorted(cuts), 16])) for cuts in (their_cuts, our_cuts))
    order, heads = random.sample(range(len(theirs)), len(theirs)), [-1] * len(theirs)
    for count, token in enumerate(order[1:], 1):
        heads[token] = random.choice(order[:count])
    projected = alignment.project(heads, theirs, ours)
    assert trees.find_fault(projected) is None and projected.count(-1) == 1
    assert alignment.project(heads, theirs, theirs) == heads
