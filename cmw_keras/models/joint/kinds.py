"""Each kind of context, with what the settings need to know of it."""

from collections.abc import Mapping
from typing import NamedTuple

from cmw_keras.layers import contexts
from cmw_keras.layers.recurrent_context import RecurrentContext


class ContextKind(NamedTuple):
    """A context layer and its defaults.

    Attributes:
        rates: The default learning rate of each optimizer.
        step_tokens: The step that is fastest on a CPU, under negative sampling.
        projects: Whether it has a matrix that all nodes share, and so takes `projection_rate`
            and `seed`.
        options: The settings that only this layer takes.
    """

    title: str
    layer: type[contexts.Context]
    rates: Mapping[str, float]
    step_tokens: int
    projects: bool = False
    options: tuple[str, ...] = ()


CONTEXTS = {
    "skipgram": ContextKind(
        "Skip-gram",
        contexts.SkipGramContext,
        {"sgd": 0.025, "adagrad": 0.15, "adadelta": 10.0},
        1024,
    ),
    "cbow": ContextKind(
        "CBOW", contexts.AverageContext, {"sgd": 0.05, "adagrad": 0.15, "adadelta": 10.0}, 512
    ),
    "concat": ContextKind(
        "Concatenation",
        contexts.ConcatContext,
        {"sgd": 0.05, "adagrad": 0.1, "adadelta": 3.0},
        1024,
        projects=True,
        options=("dropout", "both_sides"),
    ),
    "recurrent": ContextKind(
        "An LSTM",
        RecurrentContext,
        {"sgd": 0.05, "adagrad": 0.1, "adadelta": 3.0},
        1024,
        projects=True,
    ),
}
