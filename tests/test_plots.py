"""Each plot draws the numbers that it was given, and users' text as text."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import cmw_keras as ck
from cmw_keras.text import TextSettings

MATH = r"_$\oops$"  # An error if read as mathematics, and hidden by a legend's usual rule.


def texts(figure):
    assert isinstance(figure, Figure) and figure._repr_png_().startswith(b"\x89PNG")
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.fixture
def reader():
    """Cuts after every second character."""
    return SimpleNamespace(
        segment=lambda words, splitter=None: [
            [w[n : n + 2] for n in range(0, len(w), 2)] for w in words
        ],
        entropies=lambda words: [np.arange(1.0, len(word) + 1) for word in words],
        assets=SimpleNamespace(text_settings=TextSettings()),
    )


def test_losses():
    log = {"loss": [4, 3, 2, 1], "word_loss": [8, 7, 6, 5], "val_word_loss": [9, 8]}
    figure = ck.plots.losses({MATH: SimpleNamespace(history=log, epoch=[2, 3, 4, 5]), "b": log})
    assert {MATH, f"{MATH}, validation", "word_loss"} <= texts(figure)
    lines = [line.get_xydata().T.tolist() for line in figure.axes[0].lines]
    assert lines[:2] == [[[3, 4, 5, 6], [8, 7, 6, 5]], [[4, 6], [9, 8]]]
    assert ck.plots.losses(log, "loss").axes[0].lines[0].get_ydata().tolist() == log["loss"]
    with pytest.raises(ck.InputError, match="It has: loss"):
        ck.plots.losses(log, ["lost"])


@pytest.mark.parametrize(("chosen", "epochs"), [(4, [4, 8]), ([1, 7, 30], [1, 7])])
def test_losses_follow_validation_freq_and_leave_out_what_is_constant(chosen, epochs):
    log = {"word_loss": list(range(10)), "val_word_loss": [9, 8], "character_loss": [2] * 10}
    history = SimpleNamespace(history=log, epoch=range(10), params={"validation_freq": chosen})
    [panel] = ck.plots.losses(history).axes
    assert panel.lines[1].get_xdata().tolist() == epochs


@pytest.mark.parametrize("length", [3, 14, 40])
def test_a_legend_stays_within_the_figure(length):
    figure = ck.plots.losses({letter * length: {"loss": [2, 1]} for letter in "abc"})
    [legend] = figure.legends
    assert legend.get_window_extent().width <= figure.bbox.width


def test_entropy(reader):
    figure = ck.plots.entropy(reader, ["walks", MATH, "a"])
    assert "wa + lk + s" in texts(figure)
    assert [bar.get_height() for bar in figure.axes[0].patches] == [1, 2, 3, 4, 5]
    assert [line.get_xdata()[0] for line in figure.axes[0].lines] == [1.5, 3.5]


def test_a_tree_has_an_arc_from_each_stem_to_its_parent(reader):
    figure = ck.plots.tree(reader, ["aabbcc", "ddee", "$$"], [1, -1, 1])
    assert "sentence" in texts(figure)
    stems = {
        text.get_position()[0]: text.get_text()
        for text in figure.axes[0].texts
        if text.get_bbox_patch()
    }
    ends = (line.get_xdata()[[0, -1]] for line in figure.axes[0].lines)
    arcs = {
        tuple(stems[min(stems, key=lambda x, at=at: abs(x - at))] for at in pair) for pair in ends
    }
    assert arcs == {("aa", "bb"), ("cc", "bb"), ("ee", "dd"), ("bb", "dd"), ("$$", "dd")}
    with pytest.raises(ck.InputError, match="reads characters"):
        ck.plots.tree(object(), "A b.")


def test_a_map_keeps_groups_apart_and_labels_clear_of_each_other():
    words = [MATH, *(f"word{number}" for number in range(11))]
    matrix = np.repeat(np.eye(3), 4, axis=0) + np.random.default_rng(0).normal(0, 0.01, (12, 3))
    figure = ck.plots.word_map(ck.WordVectors(words, matrix), {MATH: words[:4], "b": words[4:]})
    assert set(words) <= texts(figure)
    first, rest = (dots.get_offsets() for dots in figure.axes[0].collections)
    assert np.ptp(first, axis=0).max() < 0.1 and np.linalg.norm(rest - first[0], axis=1).min() > 1
    boxes = [text.get_window_extent() for text in figure.axes[0].texts if text.get_text()]
    assert not any(a.padded(-1).overlaps(b) for a, b in combinations(boxes, 2))


def test_comparison(tmp_path):
    words, random = list("abcdefgh"), np.random.default_rng(0)
    path = tmp_path / f"{MATH}.txt"
    path.write_text("".join(f"{a}\t{b}\t{random.random()}\n" for a, b in combinations(words, 2)))
    a, b = (ck.WordVectors(words, random.normal(size=(8, 3))) for _ in range(2))
    result, both = ck.evaluate(a, path), ck.compare(a, b, path)
    for report, value in (result, result.score), (both, both.difference):
        figure = ck.plots.comparison({MATH: report})
        assert MATH in texts(figure)
        [segment] = figure.axes[0].collections[0].get_segments()
        np.testing.assert_allclose(segment[:, 0], 100 * np.array(report.interval))
        assert figure.axes[0].lines[0].get_xdata()[0] == pytest.approx(100 * value)
    with pytest.raises(ck.InputError, match="only"):
        ck.plots.comparison([result, both])


def test_a_long_label_at_the_edge_stays_in_the_figure():
    words = [f"a long title, such as an article has, number {n}" for n in range(3)]
    figure = ck.plots.word_map(ck.WordVectors(words, np.eye(3)))
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts if text.get_text()]
    assert len(boxes) == 3 and all(0 <= box.x0 < box.x1 <= figure.bbox.width for box in boxes)
