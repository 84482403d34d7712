"""Loss curves, and scores with their intervals."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cmw_keras.display import escape
from cmw_keras.errors import InputError
from cmw_keras.evaluation import Comparison, Result
from cmw_keras.plots.canvas import GREY, PLAIN, add_legend, check_count, colour, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Report = Result | Comparison


def losses(histories: Any, names: Iterable[str] | None = None) -> "Figure":
    """A panel for each part of the loss, by epoch. Validation is dashed.

    Args:
        histories: What `fit` returned, or its `history`; or a dict from each run's name to one.
        names: The entries to draw. By default, every part of the loss that changes.
    """
    several = isinstance(histories, Mapping) and not any(
        isinstance(value, list) for value in histories.values()
    )
    runs = histories if several else {"training": histories}
    logs = {run: getattr(history, "history", history) for run, history in runs.items()}
    found = list(dict.fromkeys(name for log in logs.values() for name in log))
    parts = [name for name in found if name.endswith("_loss") and not name.startswith("val_")]
    parts = [name for name in parts if not all(_flat(log.get(name, [])) for log in logs.values())]
    names = [names] if isinstance(names, str) else list(names or parts or ["loss"])
    if missing := [name for name in names if name not in found]:
        raise InputError(f"The history has no {missing[0]!r}. It has: {', '.join(found)}.")
    check_count("entries", len(names), 12)

    rows, columns = math.ceil(len(names) / 3), min(3, len(names))
    figure, axes = panels(rows, columns, (1.5 + 3 * columns, 0.5 + 3 * rows))
    lines = {}
    for panel, name in zip(axes, names, strict=False):
        for number, (run, log) in enumerate(logs.items()):
            epochs = 1 + np.array(getattr(runs[run], "epoch", range(len(log.get(name, ())))))
            validation = f"{run}, validation" if several else "validation"
            for key, label, style in (name, run, "-"), (f"val_{name}", validation, "--"):
                if values := log.get(key):
                    at = _logged_at(runs[run], epochs, len(values))
                    marker = "o" if len(values) <= 20 else None
                    [lines[escape(label)]] = panel.plot(
                        at, values, style, color=colour(number), marker=marker, markersize=4
                    )
        panel.set_title(escape(name), **PLAIN)
        panel.set_xlabel("Epoch")
        panel.locator_params(axis="x", integer=True, min_n_ticks=1)
        panel.grid(alpha=0.3)
    for panel in axes[len(names) :]:
        panel.set_visible(False)
    if len(lines) > 1:
        add_legend(figure, lines)
    return figure


def _flat(values: list[float]) -> bool:
    return len(values) != 1 and len(set(values)) <= 1


def _logged_at(history: Any, epochs: np.ndarray, count: int) -> np.ndarray:
    """The epochs of `count` values. Only a `History` knows its `validation_freq`."""
    if count == len(epochs):
        return epochs
    chosen = (getattr(history, "params", None) or {}).get("validation_freq")
    if isinstance(chosen, list):
        return epochs[np.isin(epochs, chosen)]
    if chosen:
        return epochs[epochs % chosen == 0]
    every = max(1, len(epochs) // count)
    return epochs[every - 1 :: every][:count]


def comparison(reports: Report | Iterable[Report] | Mapping[str, Any]) -> "Figure":
    """Scores or differences with their 95% intervals, a row for each benchmark.

    Args:
        reports: What `evaluate` or `compare` returned, or a list of either; or a dict from each
            model's name to those.
    """
    by_model = reports if isinstance(reports, Mapping) else {"": reports}
    series = {
        escape(model): [given] if isinstance(given, Report) else list(given)
        for model, given in by_model.items()
    }
    every = [report for listed in series.values() for report in listed]
    check_count("scores", len(every), 200)
    differences = all(isinstance(report, Comparison) for report in every)
    if not differences and not all(isinstance(report, Result) for report in every):
        raise InputError("Give only results from `evaluate`, or only comparisons from `compare`.")
    # Two reports of one model on one benchmark get a row each.
    keys = {}
    for model, listed in series.items():
        names = [report.name for report in listed]
        keys[model] = [(name, names[:at].count(name)) for at, name in enumerate(names)]
    rows = list(dict.fromkeys(key for model_keys in keys.values() for key in model_keys))

    figure, [axes] = panels(1, 1, (7, 1.3 + len(rows) * (0.2 + 0.18 * len(series))))
    handles = {}
    for number, (model, listed) in enumerate(series.items()):
        shift = 0.7 * (number - (len(series) - 1) / 2) / len(series)
        places = [rows.index(key) + shift for key in keys[model]]
        values = [one.difference if isinstance(one, Comparison) else one.score for one in listed]
        low, high = 100 * np.array([one.interval for one in listed]).reshape(-1, 2).T
        axes.hlines(places, low, high, colour(number), linewidth=2)
        [handles[model]] = axes.plot(100 * np.array(values), places, "o", color=colour(number))
    axes.set_yticks(range(len(rows)), [escape(name) for name, _ in rows], **PLAIN)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlabel(f"{'Difference' if differences else 'Score'} x 100, with its 95% interval")
    axes.grid(axis="x", alpha=0.3)
    if differences:
        axes.axvline(0, color=GREY, linewidth=1)
    if isinstance(reports, Mapping):
        add_legend(figure, handles)
    return figure
