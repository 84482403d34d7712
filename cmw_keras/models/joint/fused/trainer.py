"""The kernel behind `fit`: it shares the model's tables, optimizer state and losses."""

from collections.abc import Generator, Mapping
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.corpus.layout import damaged
from cmw_keras.kernels.word2vec.changes import Rows
from cmw_keras.kernels.word2vec.engine import Kernel, spare_rows
from cmw_keras.kernels.word2vec.levels import Level, Parameters
from cmw_keras.kernels.word2vec.merging import Merger
from cmw_keras.kernels.word2vec.sampling import Sampler
from cmw_keras.layers.table import Table
from cmw_keras.models.joint.batches.buffers import Buffers
from cmw_keras.models.joint.batches.kernel import KernelBatch, KernelBatches
from cmw_keras.models.joint.fused import merges
from cmw_keras.models.joint.fused.levels import make_levels, step_limit, word_sampler
from cmw_keras.models.joint.steps import LEAST_STEPS, StepPlan
from cmw_keras.models.joint.targets import Targets
from cmw_keras.training.fused import FusedTrainer, Rates
from cmw_keras.training.loop import Logs
from cmw_keras.training.shared_table import SharedTable, stack_rows
from cmw_keras.training.state import TrainingState

# All of these count tokens that subsampling keeps.
WORKER_TOKENS = 50_000  # in an epoch; a smaller corpus gets fewer workers
ROUND_TOKENS = 256  # for each worker, in a round. With more, its copies leave the cache.
BATCH_TOKENS = 1 << 18  # for each worker
BATCH_PRODUCTS = 3e9  # Costly settings get fewer tokens, so that Ctrl-C is heard within a second.
LEAST_BATCHES = 16


class KernelTrainer(FusedTrainer):
    """Trains a joint model on the fused kernel.

    Several processes end each batch with a merge, so that between batches all have one model.

    Args:
        tables: All that the model trains, by key.
        word_ids: The vocabulary's row for each of the corpus's words, or -1.
        plan: The graph's steps. The optimizer's `iterations` count those, on either path.
        graph_batches: Whether a batch must hold as much text as one of the graph's.
    """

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
        super().__init__(model)
        self._targets, self._buffers, self._processes = targets, buffers, backend.process_group()
        self._sampler, self._tables = word_sampler(targets, word_ids), tables
        self._rows = {key: table.rows for key, table in tables.items()}
        self._first_rows, self._own_rows = stack_rows(self._rows)
        corpus, execution, levels = buffers.corpus, model.execution, self._levels()
        kept_share = corpus.counts @ self._sampler.keep / corpus.num_tokens
        kept = kept_share * corpus.tokens_in(buffers.sentences)

        processes = self._processes.count
        self._workers = int(max(1, min(execution.cores, kept / processes // WORKER_TOKENS)))
        self._round_nodes = int(min(ROUND_TOKENS, kept / LEAST_STEPS / processes / self._workers))
        self._repeatable = execution.repeatable
        self.description = _description(self._workers, processes, self._repeatable)

        # The kept tokens in a batch. Processes must agree on it, whatever their cores.
        batch: float = plan.tokens * plan.steps_per_batch
        if processes > 1 and not graph_batches:
            usual = merges.usual_interval(kept / kept_share, processes)
            batch = processes * kept_share * (execution.merge_interval or usual)
        elif not graph_batches:
            products = _products(levels["word"], tables["word.table"].dimension)
            affordable = self._workers * min(BATCH_TOKENS, BATCH_PRODUCTS / products)
            batch = min(max(batch, kept / LEAST_BATCHES), affordable)
        self.batches = KernelBatches(
            buffers, model.settings.levels, batch / kept_share, self._processes
        )
        self._steps_per_batch = max(1, round(kept / plan.tokens / self.batches.count))

        rows = self._own_rows + spare_rows(levels.values(), self._workers) * self._repeatable
        weights = {key: table.embeddings for key, table in tables.items()}
        sums = {}
        if hasattr(model.optimizer, "sums_of"):
            sums = {key: model.optimizer.sums_of(weight) for key, weight in weights.items()}
        self._table = SharedTable(weights, self._first_rows, rows)
        self._sums = SharedTable(sums, self._first_rows, rows if sums else 0)
        self._merger = self._make_merger(levels["word"]) if processes > 1 else None

    def train(self, run: TrainingState) -> Generator[Logs, None, None]:
        model, batches = self._model, self.batches.epoch(run.index, run.batch)
        with self._table.writing() as table, self._sums.writing() as sums:
            kernel = Kernel(
                self._weights(table, sums),
                self._levels(),
                workers=self._workers,
                round_nodes=self._round_nodes,
                repeatable=self._repeatable,
                tracks_progress=self._processes.count > 1,
            )
        with kernel, self._merger or nullcontext() as merger:
            for batch in batches:
                with self._table.writing() as table, self._sums.writing() as sums:
                    kernel.weights = self._weights(table, sums)
                    rates = self.count_steps(run, self._steps_per_batch)
                    seed = [model.settings.seed, 4, run.index, run.batch]
                    if merger:
                        losses = self._train_and_merge(kernel, merger, batch, rates, seed, run)
                    else:
                        losses = self._train_on(kernel, batch, 0, rates, seed)
                for level, (total, count) in zip(batch.shares[0], losses, strict=True):
                    self.add_loss(level, total, count)
                yield model.get_metrics_result()

    def _train_on(
        self, kernel: Kernel, batch: KernelBatch, place: int, rates: Rates, seed: list[int]
    ) -> np.ndarray:
        """Trains on one process's share. Returns each level's summed loss, and its predictions."""
        losses = []
        for number, (level, groups) in enumerate(batch.shares[place].items()):
            sampler = self._sampler
            if level != "word":
                sampler = Sampler(batch.shard_sizes.get(level, self._model.sizes[level]))
            try:
                losses.append(kernel.train(level, sampler, groups, rates, [*seed, number]))
            except IndexError as error:
                raise damaged(self._buffers.corpus.path) from error
        return np.array(losses)

    def _train_and_merge(
        self,
        kernel: Kernel,
        merger: Merger,
        batch: KernelBatch,
        rates: Rates,
        seed: list[int],
        run: TrainingState,
    ) -> np.ndarray:
        """As `_train_on`, for all the processes together."""
        rows, ranks = Rows(kernel.weights.table, kernel.weights.sums), self._processes.ranks
        losses = np.zeros((len(ranks), len(batch.shares[0]), 2))
        tokens = self.batches.words / self.batches.count
        trained = (run.index * run.batches + run.batch) * tokens
        points = merges.merge_points(trained, tokens, self.batches.words, self._processes.count)
        for number, fractions in enumerate(pairwise(points)):
            part, own_rates = batch.between(*fractions), tuple(np.interp(fractions, [0, 1], rates))
            merger.begin(rows)
            for place, rank in enumerate(ranks):
                own_seed = [*seed, number, rank]
                losses[place] += self._train_on(kernel, part, place, own_rates, own_seed)
                merger.take(rows, kernel.take_progress(), place)
            merger.merge(rows)
        return self._processes.gather_numbers(losses).sum(axis=0)

    def _make_merger(self, words: Level) -> Merger:
        is_target = np.zeros(self._own_rows, bool)
        for key, first in self._first_rows.items():
            is_target[first : first + self._rows[key]] = key.endswith((".targets", ".top"))
        width = self._tables["word.table"].dimension
        return Merger(self._processes, is_target, width, depth=words.depth, threads=self._workers)

    def _levels(self) -> dict[str, Level]:
        members = getattr(self._tables["word.table"], "members", None)
        members = None if members is None else ops.convert_to_numpy(members)
        return make_levels(
            self._model.settings, self._targets, self._rows, self._first_rows, members
        )

    def _weights(self, table: np.ndarray, sums: np.ndarray) -> Parameters:
        epsilon = float(getattr(self._model.optimizer, "epsilon", 0))
        return Parameters(table, sums[:, 0], epsilon, step_limit(self._model.settings))


def _description(threads: int, processes: int, repeatable: bool) -> str:
    where = f"{threads} CPU thread" + "s" * (threads > 1)
    if processes > 1:
        where += f" in each of {processes} processes"
    return f"fused kernel on {where}" + ", lock-free" * (not repeatable)


def _products(level: Level, width: int) -> float:
    """About how many multiplications it takes to score one node."""
    siblings = level.window + 1
    sources = (siblings if level.cbow else 1) * level.most_inputs
    scored = (1 if level.cbow else siblings) * level.depth + level.shared_negatives
    return max(width, 64) * (sources + scored)
