"""When several processes merge their changes. Tokens are counted before subsampling."""

import numpy as np

INTERVAL = 1 << 23  # The tokens that each process reads between merges, by default: one buffer.
LEAST_MERGES = 4  # in an epoch, by default

# A new model's vectors grow out of each other, so a process that trains alone for long goes its own
# way. So at first, what the others read between merges is at most this share of the text so far.
GROWTH = 0.2
FIRST_TOKENS = 200_000  # of all the processes together, before the first merge
LEAST_FIRST_PARTS = 64  # A small corpus has its first merge after such a part of an epoch.


def usual_interval(epoch_tokens: float, processes: int) -> float:
    return min(INTERVAL, epoch_tokens / processes / LEAST_MERGES)


def merge_points(trained: float, tokens: float, epoch_tokens: float, processes: int) -> np.ndarray:
    """From 0 to 1, the fractions of a batch of `tokens` between which processes train apart.

    Args:
        trained: The tokens that the model has trained on before the batch.
    """
    points, shortest = [0.0], min(FIRST_TOKENS, epoch_tokens / LEAST_FIRST_PARTS)
    growth = GROWTH * processes / (processes - 1)
    while points[-1] < tokens:
        points.append(points[-1] + max(shortest, growth * (trained + points[-1])))
    return np.array(points) / points[-1]
