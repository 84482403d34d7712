"""The stage before a taught CMW's first epoch: its character network learns the teacher's vectors.

It runs on the CPU, in rounds. Each round starts its optimizer anew, so that the model's weights
are all that a checkpoint needs to resume it exactly.
"""

import math
import time
from functools import partial

import numpy as np

from cmw_keras import backend
from cmw_keras.display import Bar, clock, note
from cmw_keras.errors import DivergedError
from cmw_keras.kernels.cmw.arrays import Arrays
from cmw_keras.kernels.cmw.distillation import Distillation
from cmw_keras.kernels.cmw.soap import Soap
from cmw_keras.kernels.cmw.workers import Workers
from cmw_keras.layers.teacher_loss import COSINE_WEIGHT, EPSILON, TEMPERATURE
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw.graph import Network
from cmw_keras.models.cmw.taught_words import WordSampler
from cmw_keras.training.checkpoint import Checkpoint

TAUGHT_LAYERS = ("character_embedding", "forward", "backward", "teacher")
BATCH_WORDS = 512
ROUND_STEPS, WARMUP_STEPS = 1000, 20
RATE, WEIGHT_DECAY = 0.03, 0.02
PEEPHOLE_FACTOR = 0.1  # on the rate. At the whole of it, full peepholes jam their gates.


def make_distillation(workers: Workers) -> Distillation:
    """Returns the kernel's form of `TeacherLoss`, with the layer's constants."""
    return Distillation(
        workers, temperature=TEMPERATURE, cosine_weight=COSINE_WEIGHT, epsilon=EPSILON
    )


def teach(
    model: CorpusModel,
    network: Network,
    sampler: WordSampler,
    verbose: int | str,
    checkpoint: Checkpoint | None,
) -> None:
    """Takes the steps that the model still lacks, and notes their losses in the `fit`'s stages."""
    assert network.teacher
    counter, words = network.teacher.steps, model.sizes.taught_words
    steps = math.ceil(model.settings.teacher_epochs * max(1, words / BATCH_WORDS))
    if (done := int(counter.numpy())) >= steps:
        return
    stages = model.during_fit.stages = model.during_fit.stages or {}
    facts = stages.setdefault("teacher", {"teacher_loss": [], "seconds": 0.0})
    variables = {
        name: variable
        for name, variable in network.variables().items()
        if name.startswith(TAUGHT_LAYERS) and variable is not counter
    }
    weights = {name: np.array(backend.view(one), order="C") for name, one in variables.items()}
    trained = [name for name, variable in variables.items() if variable.trainable]
    workers = Workers(model.execution.cores)
    distillation = make_distillation(workers)
    began = saved = time.monotonic()

    with Bar(drawn=verbose in ("auto", 1)) as bar:
        for first in range(done, steps, ROUND_STEPS):
            start, losses = time.monotonic(), []
            random = np.random.default_rng([model.settings.seed, 1, first])
            optimizers = {name: Soap(weights[name], _gates(name)) for name in trained}
            with workers.working():
                for step in range(first, min(first + ROUND_STEPS, steps)):
                    spellings, rows = sampler.draw(BATCH_WORDS, random)
                    gradients = distillation.train(weights, spellings, rows, 1.0)
                    losses.append(distillation.loss / distillation.count)
                    if not math.isfinite(losses[-1]):
                        raise DivergedError(f"The teacher's loss became {losses[-1]}.")
                    rate = RATE * min(1, (step - first + 1) / WARMUP_STEPS) * (1 - step / steps)
                    update = partial(_update, optimizers, weights, gradients, rate)
                    workers.run(partial(update, trained[::2]), partial(update, trained[1::2]))
                    if verbose:
                        left = (time.monotonic() - began) / (step + 1 - done) * (steps - step - 1)
                        status = f"Teacher ({step / steps:.0%}) - {clock(left)} left"
                        bar.update(step / steps, f"{status} - loss: {losses[-1]:.4f}")
            for name in trained:
                variables[name].assign(weights[name].copy())
            counter.assign(first + len(losses))
            facts["teacher_loss"].append(float(np.mean(losses)))
            facts["seconds"] += time.monotonic() - start
            is_last = first + len(losses) == steps
            if checkpoint and (is_last or time.monotonic() > saved + checkpoint.seconds):
                checkpoint.save()
                saved = time.monotonic()
    if verbose:
        note(f"Teacher - {words:,} words - {steps:,} steps - loss: {facts['teacher_loss'][-1]:.4f}")


def _gates(name: str) -> int:
    """How many gates an LSTM's weight holds side by side, or 1 for any other weight."""
    if not name.startswith(("forward", "backward")):
        return 1
    return 3 if "peephole" in name else 4


def _update(
    optimizers: dict[str, Soap], weights: Arrays, gradients: Arrays, rate: float, names: list[str]
) -> None:
    for name in names:
        optimizers[name].step(gradients[name], rate * (PEEPHOLE_FACTOR if "peep" in name else 1))
        weights[name] *= 1 - rate * WEIGHT_DECAY
