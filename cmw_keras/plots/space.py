"""A map of words."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cmw_keras.display import escape
from cmw_keras.evaluation.scoring import HasWordVectors, as_vectors
from cmw_keras.plots.canvas import GREY, PLAIN, add_legend, check_count, colour, panels
from cmw_keras.vectors import WordVectors
from cmw_keras.vectors.algebra import unit_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Where a label may go, in points from its dot, nearest first.
_OFFSETS = [(side * 5, rise * 11) for rise in (0, 1, -1, 2, -2, 3, -3, 4, -4) for side in (1, -1)]


def word_map(
    vectors: WordVectors | HasWordVectors,
    words: Iterable[str] | Mapping[str, Iterable[str]] | None = None,
) -> "Figure":
    """Words on the first two principal components of their unit vectors.

    Args:
        vectors: `WordVectors`, unit vectors or a model.
        words: A list, or a dict of named lists that get a colour each. By default, the first 50.
    """
    vectors = as_vectors(vectors)
    if isinstance(words, Mapping):
        named = words
    else:
        named = {"": vectors.words[:50] if words is None else words}
    groups = {
        escape(name): [group] if isinstance(group, str) else list(group)
        for name, group in named.items()
    }
    every = [word for group in groups.values() for word in group]
    check_count("words", len(every), 300)
    units = unit_rows(vectors.embed(every))
    left, spreads, _ = np.linalg.svd(units - units.mean(axis=0), full_matrices=False)
    points = np.pad(left * spreads, [(0, 0), (0, 1)])[:, :2]
    kept = np.sum(spreads[:2] ** 2) / (np.sum(spreads**2) or 1)

    scale = max(1, (len(every) / 50) ** 0.5)
    figure, [axes] = panels(1, 1, (8 * scale, 6 * scale))
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups.values()])
    dots = {
        name: axes.scatter(*points[owners == number].T, s=18, color=colour(number))
        for number, name in enumerate(groups)
    }
    axes.set(xticks=[], yticks=[], xlabel=f"Two components keep {kept:.0%} of the variance")
    axes.margins(0.12)
    if isinstance(words, Mapping):
        add_legend(figure, dots)
    _label(axes, points, every, [colour(owner) for owner in owners.tolist()])
    return figure


def _label(axes: Any, points: np.ndarray, words: list[str], inks: list[str]) -> None:
    """Puts each label in the nearest place in the figure that hides no dot and no other label."""
    axes.figure.draw_without_rendering()
    pixels = axes.figure.dpi / 72
    dots = axes.transData.transform(points)
    taken = list(np.hstack([dots - 2 * pixels, dots + 2 * pixels]))  # left, bottom, right, top
    for point, dot, word, ink in zip(points, dots, words, inks, strict=True):
        style = {"textcoords": "offset points", "va": "center", "color": ink, **PLAIN}
        label = axes.annotate(escape(word), point, (0, 0), size=9, **style)
        label.set_in_layout(False)
        width, height = label.get_window_extent().size
        starts = np.array(
            [(x * pixels - (width if x < 0 else 0), y * pixels - height / 2) for x, y in _OFFSETS]
        )
        boxes = np.hstack([dot + starts, dot + starts + (width, height)])[:, None]
        others = np.array(taken)
        overlaps = (boxes[..., :2] < others[:, 2:]) & (boxes[..., 2:] > others[:, :2])
        cut_off = (boxes[:, 0, 0] < 0) | (boxes[:, 0, 2] > axes.figure.bbox.width)
        best = (overlaps.all(axis=2).sum(axis=1) + len(taken) * cut_off).argmin()
        x, y = _OFFSETS[best]
        label.set(position=(x, y), ha="left" if x > 0 else "right")
        if y:
            line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0}
            axes.annotate("", point, (x, y), textcoords="offset points", arrowprops=line)
        taken.append(boxes[best, 0])
