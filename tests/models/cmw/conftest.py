"""A tiny parsed corpus, a tiny model with random weights, and CMW in plain NumPy."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax

from cmw_keras.corpus import Corpus
from cmw_keras.models import create_model
from cmw_keras.models.cmw.alphabet import BOUNDARY
from cmw_keras.vectors import WordVectors

TOPICS = [
    ["cat", "cats", "kitten", "purring", "a", "whiskers", "milk", "Tom"],
    ["ship", "ships", "sailing", "harbour", "a", "biomineralization", "sea", "é"],
]


def random_heads(tokens):
    random = np.random.default_rng([len(token) for token in tokens])
    order = random.permutation(len(tokens))
    heads = np.full(len(tokens), -1)
    for place in range(1, len(tokens)):
        heads[order[place]] = order[random.integers(place)]
    return heads.tolist()


class Reference:
    """The paper's model, one word and one explicit tree at a time."""

    def __init__(self, model, given_stems=None):
        self.given_stems = given_stems
        self.alphabet, self.by_side = model.alphabet, model.settings.by_side
        self.standardized = model.settings.standardized
        self.weights = {
            layer.name: [weight.astype("float64") for weight in layer.get_weights()]
            for layer in model.layers
        }

    def run(self, ids, direction):
        """The states, and the log probabilities of the next character, after each of `ids`."""
        kernel, recurrent, bias, peephole = self.weights[direction]
        p_i, p_f, p_o = np.split(peephole, 3, axis=1)
        h = c = np.zeros(len(recurrent))
        states = []
        for x in self.weights["character_embedding"][0][list(ids)]:
            i, f, candidate, o = np.split(x @ kernel + h @ recurrent + bias, 4)
            c = expit(f + c @ p_f) * c + expit(i + c @ p_i) * np.tanh(candidate)
            h = expit(o + c @ p_o) * np.tanh(c)
            states.append(h)
        head, offset = self.weights["next" if direction == "forward" else "previous"]
        return np.array(states), log_softmax(np.array(states) @ head + offset, axis=1)

    def surprise(self, ids, direction):
        return [-row[i] for row, i in zip(self.run(ids[:-1], direction)[1], ids[1:], strict=True)]

    def word(self, word):
        """Its vector, its entropies, and its stems as (text, vector)."""
        ids = self.alphabet.encode(word)
        forward, log_p = (x[1:] for x in self.run([BOUNDARY, *ids], "forward"))
        backward = self.run([BOUNDARY, *ids[::-1]], "backward")[0][:0:-1]
        entropy = -(np.exp(log_p) * log_p).sum(axis=1)
        cuts = [t + 1 for t in range(1, len(word) - 1) if entropy[t] > entropy[t - 1]]
        if self.given_stems:
            cuts = np.cumsum([len(stem) for stem in self.given_stems[word]])[:-1]
        stems = [
            (word[a:b], np.r_[forward[b - 1], backward[a]])
            for a, b in zip([0, *cuts], [*cuts, len(word)], strict=True)
        ]
        return np.r_[forward[-1], backward[0]], entropy, stems

    def standardize(self, x, layer, pack):
        """In training, `pack` is all the pack's items, and the running values count as one more."""
        mean, variance = self.weights[layer][-2:]
        mean = np.mean([mean, *pack], axis=0)
        variance = np.mean([variance, *((item - mean) ** 2 for item in pack)], axis=0)
        return (x - mean) / np.sqrt(variance + 1e-3)

    def sentence(self, words, heads, pack=()):
        stems = [self.word(word)[2] for word in words]
        middles = [(len(own) - 1) // 2 for own in stems]
        parents = {}
        for token, (own, middle, head) in enumerate(zip(stems, middles, heads, strict=True)):
            for stem in range(len(own)):
                parents[token, stem] = token, stem + 1 if stem < middle else stem - 1
            parents[token, middle] = None if head < 0 else (head, middles[head])
        kernel, recurrent, bias = self.weights["tree"][:3]
        left, right = np.split(recurrent, 2) if self.by_side else (recurrent, recurrent)

        def visit(node):
            children = [child for child, parent in parents.items() if parent == node]
            below = sum(visit(child) @ (left if child < node else right) for child in children)
            x = stems[node[0]][node[1]][1]
            x = self.standardize(x, "tree", pack) if self.standardized else x
            return np.tanh(x @ kernel + below + bias)

        return visit(next(node for node, parent in parents.items() if parent is None))

    def logits(self, sentence, pack=()):
        kernel, bias = self.weights["neighbors"][:2]
        return kernel @ self.standardize(sentence, "neighbors", pack) + bias


@pytest.fixture(scope="session")
def reference():
    return Reference


@pytest.fixture(scope="session")
def make_corpus():
    def make(paragraphs, **options):
        sentences = [sentence for paragraph in paragraphs for sentence in [*paragraph, []]]
        options.setdefault("parser", lambda batch: [random_heads(tokens) for tokens in batch])
        return Corpus.from_sentences(sentences, **options)

    return make


@pytest.fixture(scope="session")
def corpus(make_corpus):
    """50 triples. Each paragraph keeps to one of two topics."""
    random = np.random.default_rng(0)
    return make_corpus(
        [random.choice(TOPICS[number % 2], random.integers(1, 8)).tolist() for _ in range(7)]
        for number in range(10)
    )


@pytest.fixture(scope="session")
def teacher():
    """Each word's vector is its topic's, with a little of its own. "a" has the second's."""
    random = np.random.default_rng(0)
    topics = {word: number for number, words in enumerate(TOPICS) for word in words}
    matrix = random.normal(size=(2, 9))[list(topics.values())] + random.normal(0, 0.3, (15, 9))
    return WordVectors(topics, matrix)


@pytest.fixture(scope="session")
def make_model(corpus):
    def make(corpus=corpus, preset="cmw_small", randomize=False, **options):
        options = {"dimension": 12, "character_dimension": 4, "batch_size": 8, **options}
        model = create_model(preset, corpus, **options)
        if randomize:
            random = np.random.default_rng(0)
            for weight in [w for w in model.weights if w.dtype == "float32"]:
                values = random.normal(0, 0.4, weight.shape)
                weight.assign(np.exp(values) if weight.name == "variance" else values)
        return model

    return make


@pytest.fixture(scope="session")
def model(make_model):
    """Shared, so never train it."""
    return make_model(randomize=True, packs=2, output="sampled_softmax", negatives=5)
