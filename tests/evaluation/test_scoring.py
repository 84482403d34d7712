import itertools
import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse, stats

from cmw_keras.errors import InputError
from cmw_keras.evaluation import Benchmark, analogies, compare, compare_results, evaluate
from cmw_keras.vectors import WordVectors

QUESTIONS = [(f"x{i}", f"y{i}", f"x{j}", f"y{j}") for i, j in itertools.permutations(range(16), 2)]
HALVES = {"first": np.arange(120), "second": np.arange(120, 240)}
ANALOGIES = Benchmark("planted", QUESTIONS, categories=HALVES)


def planted(seed=0, noise=1.2):
    """y = x + offset + noise. x15 is unknown; some words also have a second case variant."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(15, 24))
    y = x + random.normal(size=24) + noise * random.normal(size=x.shape)
    words = [f"{letter}{i}" for letter in "xy" for i in range(15)] + ["Y0", "Y1", "X2", "X3"]
    variants = np.array([y[0], y[1], x[2], x[3]]) + 0.3 * random.normal(size=(4, 24))
    matrix = np.concatenate([x, y, variants, random.normal(size=(300, 24))])
    words += [f"other{i}" for i in range(300)]
    order = random.permutation(len(words))
    return WordVectors([words[row] for row in order], matrix[order])


def rated_pairs(vectors):
    random = np.random.default_rng(1)
    items = [(f"other{i}", f"other{i + 60}") for i in range(60)] + [("Y0", "x2"), ("x0", "x15")]
    cosines = [vectors.similarity(*item) for item in items[:60]] + [0, 0]
    return Benchmark("pairs", items, np.round(3 * np.array(cosines) + random.normal(size=62)))


def one_by_one(vectors, method):
    matrix = vectors.embed(vectors.words).astype(float)
    units = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-30)
    folded = [word.lower() for word in vectors.words]
    for question in QUESTIONS:
        if set(question) <= set(folded):
            a, b, c = (units @ units[folded.index(word)] for word in question[:3])
            if method == "3cosmul" and matrix.min() < 0:
                a, b, c = (a + 1) / 2, (b + 1) / 2, (c + 1) / 2
            scores = b - a + c if method == "3cosadd" else b * c / (a + 0.001)
            scores[np.isin(folded, question[:3])] = -np.inf
            yield folded[scores.argmax()] == question[3]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["3cosadd", "3cosmul"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_pruned_blocks_equal_answering_one_by_one(monkeypatch, seed, method, is_sparse):
    monkeypatch.setattr(analogies, "BLOCK_WORDS", 7)
    monkeypatch.setattr(analogies, "BATCH_QUESTIONS", 11)
    vectors = planted(seed)
    if is_sparse:
        vectors = WordVectors(vectors.words, sparse.csr_array((vectors.matrix + 1).clip(0)))
    result = evaluate(vectors, ANALOGIES, method=method)
    assert result.outcomes[result.known].tolist() == list(one_by_one(vectors, method))
    assert 0.1 < result.score < 0.9
    assert (result.covered, result.total) == (210, 240)


@pytest.mark.parametrize("unknown", ["skip", "wrong"])
def test_scores_equal_gensim(tmp_path, unknown):
    vectors = planted()
    keyed, policy = vectors.to_gensim(), {"dummy4unknown": unknown == "wrong"}
    path = tmp_path / "set.txt"
    lines = [" ".join(question) for question in QUESTIONS]
    path.write_text("\n".join([": first", *lines[:120], ": second", *lines[120:]]))
    score, sections = keyed.evaluate_word_analogies(str(path), **policy)
    result = evaluate(vectors, path, unknown=unknown)
    assert result.score == pytest.approx(score)
    for section in sections[:2]:
        right, wrong = len(section["correct"]), len(section["incorrect"])
        assert result.categories[section["section"]].score == pytest.approx(right / (right + wrong))

    pairs = rated_pairs(vectors)
    rows = zip(pairs.items, pairs.ratings, strict=True)
    path.write_text("".join(f"{a}\t{b}\t{rating}\n" for (a, b), rating in rows))
    _, spearman, _ = keyed.evaluate_word_pairs(str(path), **policy)
    result = evaluate(vectors, path, unknown=unknown)
    assert result.score == pytest.approx(spearman.statistic)
    assert (result.covered, result.total) == (61, 62)


def test_case_never_changes_a_score():
    vectors = planted()
    shouted = Benchmark("loud", [tuple(map(str.upper, question)) for question in QUESTIONS])
    assert evaluate(vectors, shouted).score == evaluate(vectors, ANALOGIES).score


def test_sparse_similarity_equals_dense():
    vectors = planted()
    pairs, thin = rated_pairs(vectors), WordVectors(vectors.words, sparse.csr_array(vectors.matrix))
    assert evaluate(thin, pairs).score == pytest.approx(evaluate(vectors, pairs).score)


def test_an_encoder_scores_unseen_words_as_if_they_were_in_the_vocabulary():
    whole = planted()
    kept = [word for word in whole.words if word not in ("x7", "y7", "y8")]
    open_vocabulary = WordVectors(kept, whole[kept], encoder=whole.embed)
    benchmark = Benchmark("known", [q for q in QUESTIONS if "x15" not in q])
    result = evaluate(open_vocabulary, benchmark)
    assert result.covered == result.total
    np.testing.assert_array_equal(result.outcomes, evaluate(whole, benchmark).outcomes)


def test_ties_earn_nothing():
    vectors = planted()
    flat = WordVectors(vectors.words, np.zeros_like(vectors.matrix))
    assert evaluate(flat, ANALOGIES).score == 0
    assert math.isnan(evaluate(flat, rated_pairs(vectors)).score)


def test_a_word_with_itself_has_cosine_one_exactly():
    same = Benchmark("same", [(f"other{i}",) * 2 for i in range(50)], np.arange(50.0))
    assert set(evaluate(planted(), same).outcomes) == {1}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("benchmark", [ANALOGIES, rated_pairs(planted())])
def test_no_coverage_gives_no_score(benchmark):
    report = evaluate(WordVectors(["z"], [[1]]), benchmark).to_dict()
    assert (report["score"], report["interval"], report["covered"]) == (None, None, 0)
    json.dumps(report, allow_nan=False)


def test_intervals_agree_with_scipy_and_follow_the_seed():
    a = planted()
    b = WordVectors(a.words, a.matrix + 0.4 * np.random.default_rng(2).normal(size=a.matrix.shape))

    def spearman(x, y):
        return np.corrcoef(stats.rankdata(x), stats.rankdata(y))[0, 1]

    def bootstrap(statistic, *data):
        options = {"paired": True, "method": "percentile", "n_resamples": 1000, "rng": 0}
        interval = stats.bootstrap(data, statistic, **options).confidence_interval
        return pytest.approx(tuple(interval), abs=0.025)

    pairs = rated_pairs(a)
    both = compare(a, b, pairs)
    x, y, human = (v[both.a.known] for v in (both.a.outcomes, both.b.outcomes, pairs.ratings))
    assert both.a.interval == bootstrap(spearman, x, human)
    assert both.interval == bootstrap(lambda x, y, h: spearman(x, h) - spearman(y, h), x, y, human)
    assert evaluate(a, pairs).interval == both.a.interval != evaluate(a, pairs, seed=1).interval


def test_a_comparison_uses_only_items_that_both_cover():
    whole = planted()
    kept = [word for word in whole.words if word != "x7"]
    a = evaluate(whole, ANALOGIES, unknown="wrong")
    b = evaluate(WordVectors(kept, planted(noise=2)[kept]), ANALOGIES)
    both = compare_results(a, b)
    assert (both.covered, both.total) == (182, 240)
    assert both.difference == pytest.approx(a.outcomes[b.known].mean() - b.score)
    assert both.interval[0] > 0
    assert sum(part.covered for part in both.categories.values()) == 182
    assert both.to_dict()["categories"]["first"]["b"] == b.categories["first"].score


def test_a_model_does_not_differ_from_itself():
    vectors = planted()
    model = SimpleNamespace(word_vectors=lambda: vectors)
    for benchmark in (ANALOGIES, rated_pairs(vectors)):
        both = compare(model, vectors, benchmark)
        assert (both.difference, both.interval) == (0, (0, 0))


def test_bad_arguments_name_their_cause(monkeypatch, tmp_path):
    vectors = planted()
    with pytest.raises(InputError, match="3cosadd or 3cosmul"):
        evaluate(vectors, ANALOGIES, method="add")
    with pytest.raises(InputError, match="skip or wrong"):
        evaluate(vectors, ANALOGIES, unknown="zero")
    with pytest.raises(InputError, match="load_model"):
        evaluate("model.keras", ANALOGIES)
    with pytest.raises(InputError, match=r"absent\.txt: No such file"):
        evaluate(vectors, tmp_path / "absent.txt")
    with pytest.raises(InputError, match="different items"):
        compare_results(evaluate(vectors, ANALOGIES), evaluate(vectors, rated_pairs(vectors)))
    monkeypatch.setattr(analogies, "MAX_WORDS", 10)
    with pytest.raises(InputError, match="limit is 10"):
        evaluate(vectors, ANALOGIES)
