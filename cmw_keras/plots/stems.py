"""How a model that reads characters cuts words, and joins their stems into a tree."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from cmw_keras.display import escape
from cmw_keras.errors import InputError
from cmw_keras.models.cmw import reading
from cmw_keras.plots.canvas import GREY, PLAIN, check_count, colour, panels
from cmw_keras.text import Parser

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cmw_keras.models.cmw.model import CMW

_LETTER_INCHES, _LEVEL_INCHES = 0.1, 0.3


class ReadsCharacters(Protocol):
    """What these plots ask of a model."""

    def segment(self, words: Iterable[str], *, splitter: str | None = None) -> list[list[str]]: ...

    def entropies(self, words: Iterable[str]) -> list[np.ndarray]: ...


def entropy(
    model: ReadsCharacters, words: str | Iterable[str], *, splitter: str | None = None
) -> "Figure":
    """The next-character entropy after each character, and where `segment` cuts.

    Args:
        model: A trained CMW or `cmw_joint`.
        words: One word, or a list of them.
        splitter: As for `segment`.
    """
    _check_reads(model)
    words = [words] if isinstance(words, str) else list(words)
    check_count("words", len(words), 24)
    stems, entropies = model.segment(words, splitter=splitter), model.entropies(words)
    columns, longest = min(2, len(words)), max(map(len, entropies))
    rows = math.ceil(len(words) / columns)
    size = (columns * max(3.5, 0.8 + 0.22 * longest), 0.3 + 2 * rows)
    figure, axes = panels(rows, columns, size, sharey=True)
    for panel, parts, nats in zip(axes, stems, entropies, strict=False):
        owners = [number for number, part in enumerate(parts) for _ in part]
        panel.bar(range(len(nats)), nats, color=[colour(owner % 2 * 5) for owner in owners])
        for cut in list(accumulate(map(len, parts)))[:-1]:
            panel.axvline(cut - 0.5, color=colour(1), linestyle="--")
        panel.set_xticks(range(len(nats)), list(map(escape, "".join(parts))), size=12, **PLAIN)
        panel.tick_params(axis="x", length=0)
        panel.set_title(escape(" + ".join(parts)), **PLAIN)
    for panel in axes[len(words) :]:
        panel.set_visible(False)
    figure.supylabel("Entropy, nats", size="medium")
    return figure


def tree(
    model: "CMW",
    sentence: str | Sequence[str],
    heads: Sequence[int] | None = None,
    *,
    parser: str | Parser | None = None,
) -> "Figure":
    """A sentence's stems, with dependencies above them and each word's V below.

    Arrows point from a child to its parent, as the vectors flow.

    Args:
        model: A trained CMW.
        sentence: A string, or a list of tokens.
        heads: The position of each token's head, and -1 for the root.
        parser: Finds the heads if they are not given, as for `embed_sentences`.
    """
    _check_reads(model)
    given = None if heads is None else [heads]
    [parsed] = reading.parsed_sentences([sentence], given, parser, model.assets.text_settings)
    words, parse = parsed.tokens, parsed.heads or []
    check_count("tokens", len(words), 100)
    stems = [list(map(escape, parts)) for parts in model.segment(words)]

    places, right = list[list[float]](), 0.0  # in inches
    for parts in stems:
        widths = np.array([_LETTER_INCHES * len(part) + 0.2 for part in parts])
        places.append(list(right + np.cumsum(widths) - widths / 2))
        right += widths.sum() + 0.2
    middles = [(len(parts) - 1) // 2 for parts in stems]
    roots = [word_places[middle] for word_places, middle in zip(places, middles, strict=True)]
    levels = _levels(parse)
    top = _LEVEL_INCHES * (max(levels.values(), default=0) + 1) + 0.3

    figure, [axes] = panels(1, 1, (max(right, 1) + 0.3, top + 0.8))
    axes.set(xlim=(-0.1, max(right, 1)), ylim=(-0.6, top))
    axes.set_axis_off()
    for parts, word_places, middle in zip(stems, places, middles, strict=True):
        for number, (part, x) in enumerate(zip(parts, word_places, strict=True)):
            fill = "#cfe6f5" if number == middle else "white"
            box = {"boxstyle": "round", "fc": fill, "ec": GREY}
            axes.text(x, 0, part, ha="center", va="center", family="monospace", bbox=box, **PLAIN)
            if number != middle:
                inner = word_places[number + 1 if number < middle else number - 1]
                _arc(axes, x, inner, -0.15, -0.4, colour(1))
    for child, level in levels.items():
        _arc(axes, roots[child], roots[parse[child]], 0.15, 0.15 + level * _LEVEL_INCHES, colour(0))
    root = roots[parse.index(-1)]
    arrow = {"arrowstyle": "<|-", "color": GREY}
    axes.annotate("sentence", (root, 0.15), (root, top - 0.1), ha="center", arrowprops=arrow)
    return figure


def _levels(heads: list[int]) -> dict[int, int]:
    """For each child, the height of its arc: above every shorter one that it overlaps."""
    levels: dict[int, int] = {}
    gaps = np.zeros(len(heads), int)
    children = [child for child, head in enumerate(heads) if head >= 0]
    for child in sorted(children, key=lambda child: abs(child - heads[child])):
        spanned = slice(*sorted((child, heads[child])))
        gaps[spanned] = levels[child] = gaps[spanned].max() + 1
    return levels


def _arc(axes: Any, child: float, parent: float, base: float, height: float, ink: str) -> None:
    parent += math.copysign(0.07, child - parent)  # beside the arc that leaves the parent
    axes.plot([child, child, parent], [base, height, height], color=ink, linewidth=1.2)
    arrow = {"arrowstyle": "-|>", "color": ink, "linewidth": 1.2, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (parent, base), (parent, height), arrowprops=arrow)


def _check_reads(model: object) -> None:
    if not hasattr(model, "segment"):
        raise InputError("This plot needs a model that reads characters: cmw_joint or a CMW.")
