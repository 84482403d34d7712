from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.text import trees

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=80)


@st.composite
def any_tree(draw):
    order = draw(st.permutations(range(draw(st.integers(1, 12)))))
    heads = [-1] * len(order)
    for rank in range(1, len(order)):
        heads[order[rank]] = order[draw(st.integers(0, rank - 1))]
    return heads


def ancestors(heads, token):
    found = []
    while (token := heads[token]) != -1 and len(found) <= len(heads):
        found.append(token)
    return found


def is_tree(heads):
    rooted = all(len(ancestors(heads, token)) < len(heads) for token in range(len(heads)))
    return heads.count(-1) == 1 and rooted


@seeded
@given(any_tree(), st.data())
def test_pruning_attaches_to_the_nearest_kept_ancestor(heads, data):
    kept = sorted(data.draw(st.sets(st.integers(0, len(heads) - 1), min_size=1)))
    pruned = trees.prune(heads, kept)
    assert is_tree(pruned)
    for token, head in zip(kept, pruned, strict=True):
        if above := [ancestor for ancestor in ancestors(heads, token) if ancestor in kept]:
            assert kept[head] == above[0]


@seeded
@given(any_tree(), st.integers(1, 6))
def test_windows_are_trees_that_keep_their_inner_arcs(heads, size):
    for start in range(0, len(heads), size):
        window = trees.window(heads, start, start + size)
        assert is_tree(window)
        for new, old in zip(window, heads[start : start + size], strict=True):
            if start <= old < start + size:
                assert new == old - start
            elif old == -1:
                assert new == -1


@seeded
@given(st.lists(st.integers(-1, 4), min_size=5, max_size=5))
def test_faults_are_found_exactly(heads):
    is_forest = all(len(ancestors(heads, token)) < 5 for token in range(5))
    assert (trees.find_fault(heads) is None) == is_forest
    assert not is_forest or is_tree(trees.join_roots(heads))
