"""The kernel behind `fit`: it shares the model's tables, optimizer state and losses."""

from collections.abc import Generator, Mapping
from typing import Any

import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.corpus.layout import damaged
from cmw_keras.kernel.engine import Kernel, spare_rows
from cmw_keras.kernel.levels import Level, Weights
from cmw_keras.kernel.sampling import Sampler
from cmw_keras.layers.table import Table
from cmw_keras.models.joint.batches.buffers import Buffers
from cmw_keras.models.joint.batches.kernel import KernelBatch, KernelBatches
from cmw_keras.models.joint.fused.levels import make_levels, step_limit, word_sampler
from cmw_keras.models.joint.steps import LEAST_STEPS, StepPlan
from cmw_keras.models.joint.targets import Targets
from cmw_keras.training.loop import Logs
from cmw_keras.training.run import Path, Run
from cmw_keras.training.shared_table import SharedTable, stack_rows

# All of these count tokens that subsampling keeps.
WORKER_TOKENS = 50_000  # in an epoch; a smaller corpus gets fewer workers
ROUND_TOKENS = 256  # for each worker, between merges. With more, its copies leave the cache.
BATCH_TOKENS = 1 << 18  # for each worker
BATCH_PRODUCTS = 3e9  # Costly settings get fewer tokens, so that Ctrl-C is heard within a second.
LEAST_BATCHES = 16


class KernelTrainer:
    """Trains a joint model on the fused kernel.

    Args:
        tables: All that the model trains, by key.
        word_ids: The vocabulary's row for each of the corpus's words, or -1.
        plan: The graph's steps. The optimizer's `iterations` count those, on either path.
        graph_batches: Whether a batch must hold as much text as one of the graph's.
    """

    path: Path = "kernel"

    def __init__(
        self,
        model: Any,
        tables: Mapping[str, Table],
        buffers: Buffers,
        targets: Targets,
        word_ids: np.ndarray,
        plan: StepPlan,
        *,
        graph_batches: bool,
    ) -> None:
        self._model, self._targets, self._buffers = model, targets, buffers
        self._sampler, self._tables = word_sampler(targets, word_ids), tables
        self._rows = {key: table.rows for key, table in tables.items()}
        self._first_rows, rows = stack_rows(self._rows)
        corpus, execution, levels = buffers.corpus, model.execution, self._levels()
        kept_share = corpus.counts @ self._sampler.keep / corpus.num_tokens
        kept = kept_share * corpus.tokens_in(buffers.sentences)

        self._workers = int(max(1, min(execution.cores, kept // WORKER_TOKENS)))
        self._round_nodes = int(min(ROUND_TOKENS, kept / LEAST_STEPS / self._workers))
        self._repeatable = execution.repeatable
        threads = f"{self._workers} CPU thread" + "s" * (self._workers > 1)
        self.description = f"fused kernel on {threads}" + ", lock-free" * (not self._repeatable)

        batch: float = plan.tokens * plan.steps_per_batch
        width = tables["word.table"].dimension
        affordable = self._workers * min(
            BATCH_TOKENS, BATCH_PRODUCTS / _products(levels["word"], width)
        )
        if not graph_batches:
            batch = min(max(batch, kept / LEAST_BATCHES), affordable)
        self.batches = KernelBatches(buffers, model.settings.levels, batch / kept_share)
        self._steps_per_batch = max(1, round(kept / plan.tokens / self.batches.count))

        rows += spare_rows(levels.values(), self._workers) * self._repeatable
        weights = {key: table.embeddings for key, table in tables.items()}
        sums = {}
        if hasattr(model.optimizer, "sums_of"):
            sums = {key: model.optimizer.sums_of(weight) for key, weight in weights.items()}
        self._table = SharedTable(weights, self._first_rows, rows)
        self._sums = SharedTable(sums, self._first_rows, rows if sums else 0)

    def train(self, run: Run) -> Generator[Logs, None, None]:
        model, batches = self._model, self.batches.epoch(run.index, run.batch)
        with self._table.writing() as table, self._sums.writing() as sums:
            kernel = Kernel(
                self._weights(table, sums),
                self._levels(),
                workers=self._workers,
                round_nodes=self._round_nodes,
                repeatable=self._repeatable,
            )
        with kernel:
            for batch in batches:
                with self._table.writing() as table, self._sums.writing() as sums:
                    kernel.weights = self._weights(table, sums)
                    self._train_on(kernel, batch, run)
                yield model.get_metrics_result()

    def _train_on(self, kernel: Kernel, batch: KernelBatch, run: Run) -> None:
        model, rates = self._model, self._advance_rate(run)
        means = {metric.name: metric for metric in model.metrics}
        for number, (level, groups) in enumerate(batch.groups.items()):
            sampler = self._sampler
            if level != "word":
                sampler = Sampler(batch.shard_sizes.get(level, model.sizes[level]))
            seed = [model.settings.seed, 4, run.index, run.batch, number]
            try:
                loss, count = kernel.train(level, sampler, groups, rates, seed)
            except IndexError as error:
                raise damaged(self._buffers.corpus.path) from error
            mean = means[f"{level}_loss"]
            for variable, added in (mean.total, loss), (mean.count, count):
                variable.assign(float(ops.convert_to_numpy(variable)) + added)

    def _advance_rate(self, run: Run) -> tuple[float, float]:
        """The rate at the start and at the end of the batch, whose steps it counts."""
        optimizer, rates = self._model.optimizer, []
        factors = run.rate_factors(run.batch + np.arange(2))
        first = int(ops.convert_to_numpy(optimizer.iterations))
        for step, factor in zip((first, first + self._steps_per_batch), factors, strict=True):
            optimizer.iterations.assign(step)
            rate = float(ops.convert_to_numpy(optimizer.learning_rate))
            rate *= 1 if backend.rate_variable(self._model) is None else factor
            rates.append(rate / (1 + getattr(optimizer, "decay", 0) * step))
        return rates[0], rates[1]

    def _levels(self) -> dict[str, Level]:
        members = getattr(self._tables["word.table"], "members", None)
        members = None if members is None else ops.convert_to_numpy(members)
        return make_levels(
            self._model.settings, self._targets, self._rows, self._first_rows, members
        )

    def _weights(self, table: np.ndarray, sums: np.ndarray) -> Weights:
        epsilon = float(getattr(self._model.optimizer, "epsilon", 0))
        return Weights(table, sums[:, 0], epsilon, step_limit(self._model.settings))


def _products(level: Level, width: int) -> float:
    """About how many multiplications a node takes, each of which is done three times."""
    siblings = level.window + 1
    sources = (siblings if level.cbow else 1) * level.most_inputs
    scored = (1 if level.cbow else siblings) * level.depth + level.shared_negatives
    return max(width, 64) * (sources + scored)
