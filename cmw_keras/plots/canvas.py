"""What the plots share."""

import io
from functools import cache
from typing import TYPE_CHECKING, Any

from cmw_keras.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any kind of colour vision can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#777777"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text that a user wrote


def panels(
    rows: int, columns: int, size: tuple[float, float], **options: Any
) -> tuple["Figure", Any]:
    """A figure that pyplot does not track, and its axes in reading order. `size` is in inches."""
    figure = _figure_class()(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options).ravel()
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def add_legend(figure: "Figure", handles: dict[str, Any]) -> None:
    """Adds a legend below the panels, in as many columns as fit."""
    for columns in 4, 3, 2, 1:
        legend = figure.legend(
            handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False
        )
        for text in legend.get_texts():
            text.update(PLAIN)
        if columns == 1 or legend.get_window_extent().width <= figure.bbox.width:
            return
        legend.remove()


def check_count(what: str, count: int, most: int) -> None:
    if not 1 <= count <= most:
        raise InputError(f"This plot shows 1 to {most:,} {what}. Received: {count:,}.")


@cache
def _figure_class() -> Any:
    from matplotlib.figure import Figure  # Slow to import, and few programs plot.

    class NotebookFigure(Figure):
        def _repr_png_(self) -> bytes:
            """A notebook shows a plain `Figure` only once pyplot has been used."""
            self.savefig(image := io.BytesIO(), format="png")
            return image.getvalue()

    return NotebookFigure
