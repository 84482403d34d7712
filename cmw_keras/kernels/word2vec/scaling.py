"""Per-row gradient scaling, for the graph and for the kernel."""

from typing import Any

import numpy as np


def gradient_scale(load: Any) -> Any:
    """Returns the factor on a row's summed gradient. `load` is its updates over their limit.

    word2vec moves a row after each prediction. A step that sums many predictions would overshoot
    on a row that most of them share. Scaling leaves the loss and its minima unchanged.
    """
    return 1 / np.maximum(load, 1)
