"""The block formulation against Equations 4 and 6 to 8, written one prediction at a time."""

from collections import defaultdict

import keras
import numpy as np
import pytest
from scipy.special import expit

import cmw_keras as ck
from cmw_keras.layers.contexts import ConcatContext

CASES = [
    ("skipgram_plain", {"output": "softmax"}),
    ("skipgram_paragraph_vector", {"output": "nce", "parent_weight": 0.4}),
    ("skipgram_joint", {"output": "hierarchical_softmax", "upper_window": 2}),
    ("skipgram_joint", {"output": "negative_sampling", "upper_negatives": 0}),
    ("cbow_plain", {"output": "nce"}),
    ("cbow_paragraph_vector", {"output": "hierarchical_softmax", "parent_weight": 0.4}),
    ("cbow_joint", {"output": "negative_sampling", "upper_targets": "separate"}),
    ("cbow_joint", {"separate_parent": True, "parent_weight": 0.4}),
    ("concat_plain", {"output": "hierarchical_softmax"}),
    ("concat_paragraph_vector", {"output": "negative_sampling", "separate_parent": True}),
    ("concat_joint", {"output": "softmax", "upper_weight": 0.5}),
    ("concat_plain", {"output": "negative_sampling", "both_sides": True}),
    ("cbow_joint", {"context": "recurrent", "output": "negative_sampling", "parent_weight": 0.4}),
]


@pytest.fixture(scope="module")
def corpus():
    """More words than the tree has top nodes."""
    random = np.random.default_rng(1)

    def sentence():
        return " ".join(f"W{n}" for n in random.zipf(1.2, random.integers(1, 9)) % 70) + "."

    def paragraph():
        return " ".join(sentence() for _ in range(random.integers(1, 5)))

    texts = ["\n\n".join(paragraph() for _ in range(3)) for _ in range(12)]
    return ck.Corpus.from_texts(texts, punctuation=False)


def log_sigmoid(x):
    return -np.logaddexp(0, -x)


class Reference:
    def __init__(self, model):
        self.settings, self.counts = model.settings, model.vocabulary.counts
        self.tree = getattr(model.make_targets(), "tree", None)
        self.weights = {name(w): w.numpy().astype("float64") for w in model.trainable_weights}
        members = getattr(model.table("word"), "members", None)
        self.members = None if members is None else members.numpy().astype(int)

    def input(self, level, node):
        """The mean of the node's own row and its subwords' rows."""
        rows = [self.weights[f"{level}_table/embeddings"][node]]
        if level == "word" and self.members is not None:
            rows += [self.weights["pieces/embeddings"][k] for k in self.members[node] if k >= 0]
        return np.mean(rows, axis=0)

    def losses(self, batch):
        """Each level's summed loss and number of predictions."""
        totals = {}
        for level in self.settings.levels:
            own = {
                k.removeprefix(f"{level}_"): v[0] for k, v in batch.items() if k.startswith(level)
            }
            terms = []
            for number in range(len(own["ids"])):
                block = {key: value[number] for key, value in own.items()}
                for node in np.flatnonzero(block["groups"] >= 0):
                    for weight, query in self.queries(level, block, node):
                        loss = self.loss(level, query, block["ids"][node], block.get("negatives"))
                        terms.append((weight * loss, weight))
            totals[level] = np.sum(terms, axis=0)
        return totals

    def objective(self, batch):
        return sum(
            loss * (1 if level == "word" else self.settings.upper_weight)
            for level, (loss, _) in self.losses(batch).items()
        )

    def queries(self, level, block, node):
        settings, group = self.settings, block["groups"][node]
        siblings = {
            other - node: self.input(level, block["ids"][other])
            for other in np.flatnonzero(block["groups"] == group)
            if other != node
        }
        parents = []
        if above := settings.levels[level]:
            row = self.weights[f"{above}_table/embeddings"][block["parents"][group]]
            parents = [(settings.parent_weight, row)]
        if settings.separate_parent:
            return parents + self.combine(level, siblings, [], block["draws"][node])
        return self.combine(level, siblings, parents, block["draws"][node])

    def combine(self, level, siblings, parents, reach):
        settings = self.settings
        if settings.context == "concat":  # Equation 8
            offsets = list(range(-1, -settings.window_at(level) - 1, -1))
            offsets += [-offset for offset in offsets] * settings.both_sides
            parts = [siblings.get(offset, np.zeros(settings.dimension)) for offset in offsets]
            kernels = [self.weights[f"{level}_context/sibling_kernel"]]
            if parents:
                parts.append(settings.parent_weight * parents[0][1])
                kernels.append(self.weights[f"{level}_context/parent_kernel"])
            query = np.tanh(np.concatenate(parts) @ np.concatenate(kernels))
            return [(1, query)] if parents or set(offsets) & set(siblings) else []
        if settings.context == "recurrent":
            earlier = [row for offset, row in siblings.items() if offset < 0]
            query = self.read(level, earlier) + sum(weight * row for weight, row in parents)
            return [(1, query)] if parents or earlier else []
        near = [(1, row) for offset, row in siblings.items() if abs(offset) <= reach]
        sources = near + parents
        if settings.context == "skipgram" or not sources:  # Equation 6
            return sources
        weights, rows = zip(*sources, strict=True)
        return [(1, np.average(rows, axis=0, weights=weights))]  # Equation 7

    def read(self, level, rows):
        """An LSTM with diagonal peepholes."""
        kernel, recurrent, bias, peepholes = (
            self.weights[f"{level}_context_lstm/{key}"]
            for key in ("kernel", "recurrent_kernel", "bias", "peephole_kernel")
        )
        to_input, to_forget, to_output = np.split(peepholes, 3)
        hidden = cell = np.zeros(self.settings.dimension)
        for row in rows:
            i, f, candidate, o = np.split(row @ kernel + hidden @ recurrent + bias, 4)
            cell = expit(f + to_forget * cell) * cell + expit(i + to_input * cell) * np.tanh(
                candidate
            )
            hidden = expit(o + to_output * cell) * np.tanh(cell)
        return hidden

    def loss(self, level, query, target, drawn):
        settings = self.settings
        targets = self.weights.get(f"{level}_targets/embeddings")
        if level != "word":
            logits = (
                self.weights[f"{level}_table/embeddings"] if targets is None else targets
            ) @ query
            noise = settings.upper_negatives * log_sigmoid(-logits[drawn]).mean()
            return -log_sigmoid(logits[target]) - noise
        logits = targets @ query
        if settings.output == "softmax":  # Equation 4
            return np.log(np.exp(logits).sum()) - logits[target]
        if settings.output == "hierarchical_softmax":
            tree, codes = self.tree, self.tree.top_codes[target]
            top = log_sigmoid(codes * (self.weights["top/embeddings"] @ query))[codes != 0]
            path = slice(tree.starts[target], tree.starts[target] + tree.depths[target])
            return -top.sum() - log_sigmoid(tree.codes[path] * logits[tree.nodes[path]]).sum()
        if settings.output == "nce":
            noise = settings.negatives * self.counts**0.75 / np.sum(self.counts**0.75)
            model = np.exp(logits + self.weights["biases/embeddings"][:, 0])
            real = model / (model + noise)
            return -np.log(real[target]) - settings.negatives * np.log(1 - real[drawn]).mean()
        return (
            -log_sigmoid(logits[target]) - settings.negatives * log_sigmoid(-logits[drawn]).mean()
        )


def name(weight):
    return "/".join(weight.path.replace("/cell/", "/").split("/")[-2:])


@pytest.fixture
def prepare(small_model, corpus):
    def prepare(preset, **overrides):
        """A model with random weights, and one minibatch."""
        options = {"dimension": 5, "tokens_per_step": 64, "row_limit": None}
        options |= {"dropout": 0.0} if "concat" in preset else {}
        model = small_model(preset, corpus, **options | overrides)
        random = np.random.default_rng(0)
        for weight in model.trainable_weights:
            weight.assign(random.normal(0, 0.5, weight.shape))
        batch = next(model.make_batches(corpus, 0, training=True)[0].epoch(0))
        return model, {key: value[:1] for key, value in batch.items()}

    return prepare


def step(model, batch):
    """The logs, and each weight's gradient, from one step of the model's own training."""
    before = {name(weight): weight.numpy().copy() for weight in model.trainable_weights}
    model.compile(ck.optimizers.SGD(1.0))
    logs = model.train_on_batch(batch, return_dict=True)
    return logs, {name(w): before[name(w)] - w.numpy() for w in model.trainable_weights}


@pytest.mark.parametrize(("preset", "overrides"), CASES)
@pytest.mark.both_backends
def test_losses_and_gradients_follow_the_equations(prepare, preset, overrides):
    model, batch = prepare(preset, **overrides)
    reference = Reference(model)
    logs, gradients = step(model, batch)
    for level, (loss, count) in reference.losses(batch).items():
        np.testing.assert_allclose(logs[f"{level}_loss"], loss / count, rtol=1e-5)

    random = np.random.default_rng(1)
    for key, gradient in gradients.items():
        assert np.abs(gradient).max() > 1e-3, key
        if preset.startswith("cbow") and "_table" in key:
            continue  # whole gradients, tested below
        start, direction = reference.weights[key], random.normal(size=gradient.shape)
        sides = []
        for sign in (1, -1):
            reference.weights[key] = start + sign * 1e-5 * direction
            sides.append(reference.objective(batch))
        reference.weights[key] = start
        slope = (sides[0] - sides[1]) / 2e-5
        np.testing.assert_allclose(np.sum(gradient * direction), slope, rtol=1e-3, atol=1e-3)


def test_each_averaged_row_takes_the_whole_gradient(prepare):
    model, batch = prepare("cbow_paragraph_vector", output="softmax", parent_rate=0.25)
    reference = Reference(model)
    targets = reference.weights["word_targets/embeddings"]
    expected = {key: 0 * value for key, value in reference.weights.items() if "_table" in key}
    for number in range(batch["word_ids"].shape[1]):
        block = {key.removeprefix("word_"): value[0, number] for key, value in batch.items()}
        for node in np.flatnonzero(block["groups"] >= 0):
            [(_, mean)] = reference.queries("word", block, node)
            odds = np.exp(targets @ mean)
            whole = odds @ targets / odds.sum() - targets[block["ids"][node]]
            group = block["groups"][node]
            expected["paragraph_table/embeddings"][block["parents"][group]] += 0.25 * whole
            for other in np.flatnonzero(block["groups"] == group):
                if 0 < abs(other - node) <= block["draws"][node]:
                    expected["word_table/embeddings"][block["ids"][other]] += whole
    _, gradients = step(model, batch)
    for key, gradient in expected.items():
        np.testing.assert_allclose(gradients[key], gradient, atol=1e-4)


@pytest.mark.both_backends
def test_subwords_take_the_whole_gradient_and_adagrad_sums_it_by_row(prepare):
    model, batch = prepare("cmw_joint", learning_rate=0.1, negatives=3, parent_weight=1)
    members, random = model.table("word").members, np.random.default_rng(2)
    used = np.arange(members.shape[1]) < random.integers(0, 4, (members.shape[0], 1))
    members.assign(np.where(used, random.integers(0, 9, members.shape), -1))
    reference = Reference(model)
    targets = reference.weights["word_targets/embeddings"]
    gradients = defaultdict(float)  # by table, row, and where it occurs
    for number in range(batch["word_ids"].shape[1]):
        block = {key.removeprefix("word_"): value[0, number] for key, value in batch.items()}
        for node in np.flatnonzero(block["groups"] >= 0):
            group, rows = block["groups"][node], np.r_[block["ids"][node], block["negatives"]]
            sources = [[("document_table", block["parents"][group], group)]]
            for other in np.flatnonzero(block["groups"] == group):
                if 0 < abs(other - node) <= block["draws"][node]:
                    own = block["ids"][other]
                    members = enumerate(reference.members[own])
                    subwords = [("pieces", row, (other, k)) for k, row in members if row >= 0]
                    sources.append([("word_table", own, other), *subwords])
            for parts in sources:
                vectors = [reference.weights[f"{key}/embeddings"][row] for key, row, _ in parts]
                query = np.mean(vectors, axis=0)
                errors = np.exp(log_sigmoid(targets[rows] @ query))
                errors = np.r_[errors[0] - 1, model.settings.negatives * errors[1:] / len(rows[1:])]
                for k, (row, error) in enumerate(zip(rows, errors, strict=True)):
                    gradients["word_targets", row, -k or node, number] += error * query
                for part in parts:
                    gradients[*part, number] += errors @ targets[rows]
    [(loss, count)] = reference.losses(batch).values()
    logs = model.train_on_batch(batch, return_dict=True)
    np.testing.assert_allclose(logs["word_loss"], loss / count, rtol=1e-5)
    for weight in model.trainable_weights:
        total, sums = np.zeros(weight.shape), np.full((weight.shape[0], 1), 1e-3)
        for (key, row, *_), gradient in gradients.items():
            if f"{key}/embeddings" == name(weight):
                total[row] += gradient
                sums[row] += np.mean(gradient**2)
        moved = reference.weights[name(weight)] - weight.numpy()
        np.testing.assert_allclose(moved, 0.1 * total / np.sqrt(sums + 1e-6), atol=1e-4)
        assert total.any()


def test_the_tree_gives_a_distribution_over_words(prepare):
    model, _ = prepare("skipgram_plain")
    reference, query = Reference(model), np.random.default_rng(0).normal(size=5)
    assert reference.tree.depths.max() > 0
    losses = [reference.loss("word", query, word, None) for word in range(len(model.vocabulary))]
    np.testing.assert_allclose(np.exp(-np.array(losses)).sum(), 1)


def test_row_limit_shortens_the_steps_of_frequent_rows_only(prepare):
    (free_logs, free), (logs, scaled) = (
        step(*prepare("skipgram_plain", output="negative_sampling", row_limit=limit))
        for limit in (None, 10)
    )
    model, _ = prepare("skipgram_plain", output="negative_sampling")
    counts = model.vocabulary.counts
    scales = np.minimum(1, 10 / (64 * 4 * counts / counts.sum()))[:, None]
    assert scales.min() < 0.5 and scales.max() == 1
    assert logs == free_logs
    for key in free:
        np.testing.assert_allclose(scaled[key], free[key] * scales, atol=1e-5)


@pytest.mark.parametrize("context", ["concat", pytest.param("recurrent", marks=pytest.mark.slow)])
def test_weights_that_all_nodes_share_take_shorter_steps_and_rows_do_not(prepare, context):
    gradients = []
    for rate in (1.0, 0.25):
        model, batch = prepare("cbow_plain", context=context, output="negative_sampling")
        model.get_layer("word_context").projection_rate = rate
        gradients.append(step(model, batch)[1])
    for key, whole in gradients[0].items():
        factor = 0.25 if key.startswith("word_context") else 1
        np.testing.assert_allclose(gradients[1][key], factor * whole, atol=1e-5)


@pytest.mark.parametrize("both_sides", [False, True])
def test_an_untrained_projection_treats_every_place_alike(both_sides):
    context = ConcatContext(2, both_sides=both_sides)
    rows = np.random.default_rng(0).normal(size=(7, 4)).astype("float32")
    zeros = np.zeros(7, "int32")
    queries, _ = context(rows[1:6], zeros[:5], zeros[:5], rows[:1], zeros[:1])
    near = [1, 2, 4, 5] if both_sides else [1, 2]
    expected = np.tanh(rows[[0, *near]].sum(axis=0) / np.sqrt(len(near)))
    np.testing.assert_allclose(keras.ops.convert_to_numpy(queries)[2], expected, atol=1e-6)


@pytest.mark.parametrize("preset", ["skipgram_joint", "cbow_joint", "concat_joint"])
def test_padding_and_batch_mates_change_nothing(prepare, corpus, preset):
    model, alone = prepare(preset)
    batch = next(model.make_batches(corpus, 0, training=True)[0].epoch(0))
    for key, value in batch.items():
        blank = -1 if key.endswith(("ids", "groups", "parents")) else 1
        batch[key] = np.concatenate([value, np.full_like(value[:, :1], blank)], axis=1)
    expected, padded = (
        keras.tree.map_structure(keras.ops.convert_to_numpy, model(x)) for x in (alone, batch)
    )
    for key, value in expected.items():
        np.testing.assert_allclose(padded[key][:1], value, rtol=1e-5)


def test_dropout_acts_in_training_only(prepare):
    model, batch = prepare("concat_plain", dropout=0.5)
    [(loss, _)] = Reference(model).losses(batch).values()
    scored, trained = (float(model(batch, training=flag)["word_loss"][0]) for flag in (False, True))
    assert scored == pytest.approx(loss, rel=1e-5)
    assert trained != pytest.approx(loss, rel=1e-3)


def test_dropout_masks_are_fair_and_uncorrelated():
    context = ConcatContext(2, dropout=0.3)
    draws = keras.ops.array(context.draw(np.random.default_rng(0), (20_000,)))
    scaled = keras.ops.convert_to_numpy(context.perturb(keras.ops.ones((20_000, 50)), draws))
    np.testing.assert_allclose(np.unique(scaled), [0, 1 / 0.7], rtol=1e-6)
    np.testing.assert_allclose((scaled == 0).mean(axis=0), 0.3, atol=0.015)
    assert np.abs(np.corrcoef(scaled.T) - np.eye(50)).max() < 0.04
