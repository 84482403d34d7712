import json
import math
import random
import unicodedata
from types import SimpleNamespace

import numpy as np
import pytest

from cmw_keras.errors import InputError
from cmw_keras.evaluation import Benchmark, compare, compare_results, evaluate, read_benchmark
from cmw_keras.vectors import WordVectors

GOLD = """\
unlocked\tun:un_p lock:lock_V ed:+PAST
rowers\trow:row_V er:er_s s:+PL, rower:rower_N s:+PL
oxen\toxen:ox_N ~:+PL
kettle\tkettle:kettle_N
cat's\tcat:cat_N 's:+GEN
ice-cold\tice:ice_N -:~ cold:cold_A
"""
# Beside each: its right, predicted and gold boundaries.
PREDICTED = {
    "unlocked": ["unlock", "ed"],  # 1 1 2
    "rowers": ["rower", "s"],  # 1 1 1, by the second alternative
    "oxen": ["ox", "en"],  # 0 1 0
    "kettle": ["kettle"],  # 0 0 0
    "cat's": ["cat'", "s"],  # 0 1 1
    "ice-cold": ["ice", "-", "co", "ld"],  # 2 3 2
}
WHOLE = {word: [word] for word in PREDICTED}


@pytest.fixture
def gold(tmp_path):
    (tmp_path / "gold.txt").write_text(GOLD)
    return tmp_path / "gold.txt"


def segmenter(function):
    return SimpleNamespace(segment=lambda words: [function(word) for word in words])


def benchmark(gold):
    return Benchmark("gold", [(word,) for word in gold], segmentations=list(gold.values()))


def figures(result):
    return pytest.approx((result.precision, result.recall, result.score))


@pytest.mark.parametrize("source", [PREDICTED, segmenter(PREDICTED.get)])
def test_scores_equal_those_worked_out_on_paper(gold, source):
    result = evaluate(source, gold)
    assert figures(result) == (4 / 7, 4 / 6, 8 / 13)
    assert figures(result.categories["alphabetic"]) == (2 / 3, 2 / 3, 2 / 3)
    assert figures(result.categories["other"]) == (2 / 4, 2 / 3, 4 / 7)
    assert (result.covered, result.total, result.categories["other"].total) == (6, 6, 2)
    report = result.to_dict()
    assert (report["kind"], report["method"]) == ("segmentation", "boundary_f1")
    assert figures(result) == (report["precision"], report["recall"], report["score"])


@pytest.mark.parametrize(
    ("morphs", "counts"),
    [("a b c d", [3, 3, 3]), ("a bcd", [1, 1, 1]), ("abcd", [0, 0, 1]), ("ab cd", [1, 1, 3])],
)
@pytest.mark.parametrize("order", [1, -1])
def test_the_best_alternative_counts_in_whatever_order(morphs, counts, order):
    alternatives = [["a", "b", "c", "d"], ["a", "bcd"]][::order]
    result = evaluate({"abcd": morphs.split()}, benchmark({"abcd": alternatives}))
    assert result.outcomes.tolist() == [counts]


@pytest.mark.parametrize(
    "normalize",
    [
        str.lower,  # İ becomes two characters.
        str.upper,  # So does ß.
        lambda text: unicodedata.normalize("NFD", text).replace("’", "'"),
        lambda text: text.replace("é", "e"),
    ],
)
def test_boundaries_keep_their_place_in_a_normalised_word(normalize):
    gold = {"İzmir’s": ["İzmir", "’s"], "Maßes": ["Maß", "es"], "cafés": ["café", "s"]}
    source = segmenter(lambda word: [normalize(morph) for morph in gold[word]])
    result = evaluate(source, benchmark({word: [morphs] for word, morphs in gold.items()}))
    assert result.outcomes.tolist() == [[1, 1, 1]] * 3


def test_a_mapping_matches_case_variants_but_prefers_the_word_itself(gold):
    shouted = {word.upper(): morphs for word, morphs in PREDICTED.items()}
    assert evaluate(shouted, gold).score == pytest.approx(8 / 13)
    assert evaluate(shouted | WHOLE, gold).score == 0


def test_a_missing_word_is_reported(gold):
    partial = {word: morphs for word, morphs in PREDICTED.items() if word != "unlocked"}
    with pytest.warns(UserWarning, match="1 of the 6 words of gold, such as 'unlocked'"):
        skipped, wrong = evaluate(partial, gold), evaluate(partial, gold, unknown="wrong")
        both = compare(PREDICTED, partial, gold)
    assert figures(skipped) == (3 / 6, 3 / 4, 6 / 10)
    assert figures(wrong) == (3 / 6, 3 / 6, 6 / 12)
    assert (skipped.covered, wrong.covered, both.covered, both.total) == (5, 5, 5, 6)
    assert (both.difference, both.interval) == (0, (0, 0))


@pytest.mark.filterwarnings("error", "ignore:No morphs")
def test_an_undefined_figure_is_nan(gold):
    whole = evaluate(WHOLE, gold)
    assert math.isnan(whole.precision) and (whole.recall, whole.score) == (0, 0)
    for result in evaluate({}, gold), evaluate(WHOLE, benchmark({"kettle": [["kettle"]]})):
        report = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        assert {report[key] for key in ("score", "precision", "recall", "interval")} == {None}


def test_intervals_agree_with_resampling_the_words_one_by_one():
    draw = random.Random(0)
    words = [f"w{number:05}" for number in range(150)]
    truth = [set(draw.sample(range(1, 6), draw.randrange(4))) for _ in words]
    first = [cuts ^ {draw.randrange(1, 6)} for cuts in truth]
    second = [cuts if draw.random() < 0.8 else set() for cuts in first]

    def split(all_cuts):
        return {
            word: "".join(" " * (i in cuts) + letter for i, letter in enumerate(word)).split()
            for word, cuts in zip(words, all_cuts, strict=True)
        }

    def f1(cuts, sample):
        right = sum(len(cuts[i] & truth[i]) for i in sample)
        precision, recall = (right / sum(len(c[i]) for i in sample) for c in (cuts, truth))
        return 2 * precision * recall / (precision + recall)

    samples = [draw.choices(range(150), k=150) for _ in range(2000)]
    a, b = (np.array([f1(cuts, sample) for sample in samples]) for cuts in (first, second))
    both = compare(
        split(first), split(second), benchmark({w: [m] for w, m in split(truth).items()})
    )
    assert both.difference == pytest.approx(f1(first, range(150)) - f1(second, range(150)))
    assert both.a.interval == pytest.approx(np.percentile(a, [2.5, 97.5]), abs=0.005)
    assert both.interval == pytest.approx(np.percentile(a - b, [2.5, 97.5]), abs=0.005)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (WordVectors(["oxen"], [[1.0]]), "gold holds segmentations, and a WordVectors cannot"),
        (PREDICTED | {"oxen": "oxen"}, "'oxen' must be one list of str"),
        (PREDICTED | {"oxen": [["ox", "en"]]}, "'oxen' must be one list of str"),
        (PREDICTED | {"oxen": ["ox", "##en"]}, "do not join to 'oxen'"),
        (PREDICTED | {"oxen": []}, "do not join to 'oxen'"),
        (SimpleNamespace(segment=lambda words: [["unlocked"]]), "1 results for 6 words"),
    ],
)
def test_what_cannot_be_scored_is_refused(gold, source, message):
    with pytest.raises(InputError, match=message):
        evaluate(source, gold)


def test_results_on_different_gold_standards_do_not_pair():
    a, b = (evaluate(WHOLE, benchmark({"oxen": [m]})) for m in (["oxen"], ["ox", "en"]))
    with pytest.raises(InputError, match="different items"):
        compare_results(a, b)


def test_a_vowel_sign_is_alphabetic(gold):
    gold.write_text("किताबें\tकिताब ें\n", encoding="utf-8")
    assert list(read_benchmark(gold).categories) == ["alphabetic"]
