"""Laying out a batch so that equal cuts of its leading axis are the devices' shares."""

import math
from typing import NamedTuple

import numpy as np

from cmw_keras.backend import Shape


class Split(NamedTuple):
    """How the replicas share an input.

    Attributes:
        axis: 0 deals out the minibatches. A later axis cuts every minibatch, so that each replica
            has a part of every step. None gives each replica a copy.
        padding: The value that counts for nothing, where the axis does not divide evenly.
    """

    axis: int | None
    padding: int = -1

    def apply(self, array: np.ndarray, replicas: int) -> np.ndarray:
        if self.axis is None:
            return np.concatenate([array] * replicas)
        widths = [(0, 0)] * array.ndim
        widths[self.axis] = (0, -array.shape[self.axis] % replicas)
        padded = np.pad(array, widths, constant_values=self.padding)
        return np.concatenate(np.split(padded, replicas, self.axis))

    def shape(self, shape: Shape, replicas: int) -> Shape:
        """What `apply` makes of this shape."""
        sizes = list(shape)
        if self.axis is not None and (size := sizes[self.axis]):
            sizes[self.axis] = math.ceil(size / replicas)
        return (sizes[0] and sizes[0] * replicas, *sizes[1:])
