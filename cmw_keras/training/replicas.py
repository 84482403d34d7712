"""Laying out a batch so that equal cuts of its leading axis are the devices' shares."""

import math
from typing import NamedTuple

import numpy as np

from cmw_keras.backend import Shape


class Share(NamedTuple):
    """Of all the `replicas` that divide each step, the `local` ones are this process's devices."""

    replicas: int = 1
    local: range = range(1)


WHOLE = Share()


class Split(NamedTuple):
    """How the replicas share an input.

    Attributes:
        axis: 0 deals out the minibatches. A later axis cuts every minibatch, so that each replica
            has a part of every step. None gives each replica a copy.
        padding: The value that counts for nothing, where the axis does not divide evenly.
    """

    axis: int | None
    padding: int = -1

    def apply(self, array: np.ndarray, share: Share) -> np.ndarray:
        """The parts of this process's replicas, one after another."""
        if share.replicas == 1:
            return array
        if self.axis is None:
            return np.concatenate([array] * len(share.local))
        size = math.ceil(array.shape[self.axis] / share.replicas)
        part = array[
            (*[slice(None)] * self.axis, slice(share.local.start * size, share.local.stop * size))
        ]
        widths = [(0, 0)] * array.ndim
        widths[self.axis] = (0, len(share.local) * size - part.shape[self.axis])
        padded = np.pad(part, widths, constant_values=self.padding)
        return np.concatenate(np.split(padded, len(share.local), self.axis))

    def shape(self, shape: Shape, share: Share) -> Shape:
        """What `apply` makes of this shape."""
        sizes = list(shape)
        if self.axis is not None and (size := sizes[self.axis]):
            sizes[self.axis] = math.ceil(size / share.replicas)
        return (sizes[0] and sizes[0] * len(share.local), *sizes[1:])
