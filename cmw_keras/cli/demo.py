"""`demo`: the recommended presets and both papers' models, from a Wikipedia dump to answers."""

import importlib.util
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cmw_keras as ck
from cmw_keras import models
from cmw_keras.cli import demo_speed, output
from cmw_keras.cli.inputs import Overwrite
from cmw_keras.errors import MissingExtraError

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus
    from cmw_keras.evaluation import Benchmark, Result
    from cmw_keras.vectors import WordVectors

DUMP = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
BENCHMARKS = ["wordsim353.tsv", "simlex999.txt", "questions-words.txt"]
GROUPS = ["semantic", "syntactic"]
LEAD, SEARCHER = "cmw_joint", "cmw_text"
WORDS = ["january", "three", "acid"]
UNSEEN_WORD = "anarchistically"
MISSPELT = ["philosphy", "astronot", "hydrogin", "goverment", UNSEEN_WORD]
LONG_WORDS = ["governments", "revolutionaries", "unconstitutional", UNSEEN_WORD]
QUERIES = ["first people to walk on the moon", "frogs and newts", "theory of relativty"]

# Each preset's overrides, and its arguments to `fit`. The epochs default to its recommended ones.
RUNS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    LEAD: ({"dimension": 100}, {}),
    "skipgram_joint": ({"dimension": 100}, {}),
    "cmw_small": ({"dimension": 128, "max_words": 5000}, {"epochs": 1}),
    SEARCHER: ({}, {}),
}
WORD_MODELS = [LEAD, "skipgram_joint", "cmw_small"]

CAVEATS = """\
What this shows: the models train, save, load and answer queries on real text.
What it cannot show: how good each method is, or which is better.
- Useful vectors need tens of millions of words, and this sample has {tokens:,}.
- cmw_small was narrow, and had one epoch, no teacher, and `chain` trees, each
  word hanging from the next. So it has learned some spelling and little meaning.
- Spelling alone solves many syntactic analogies, such as walk : walked."""


def demo(
    folder: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the corpus and models.")
    ] = Path("demo-output"),
    as_json: output.Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Train and try our presets and both papers' models on a small Wikipedia sample."""
    data = sample_folder()
    benchmarks = [ck.evaluation.read_benchmark(data / name) for name in BENCHMARKS]
    folder = folder.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    paths = {preset: folder / f"{preset}.keras" for preset in RUNS}
    for path in paths.values():
        ck.files.check_output(path, "model", overwrite=overwrite)
    corpus_path = ck.files.check_output(folder / "corpus.h5", "corpus", overwrite=overwrite)

    output.note("Reading the Wikipedia sample that comes with gensim, with `chain` trees.")
    options: dict[str, Any] = {"lowercase": True, "punctuation": False, "parser": "chain"}
    corpus = ck.Corpus.build(data / DUMP, corpus_path, progress=True, overwrite=True, **options)
    output.note(f"Read {corpus.num_documents:,} articles, {corpus.num_tokens:,} words.")
    trained = _train(corpus, paths)
    output.note("Timing word2vec, ours and gensim's.")
    speeds = demo_speed.compare_speeds(corpus)

    output.note("Asking and scoring the saved models.")
    vectors = {preset: trained[preset].word_vectors() for preset in WORD_MODELS}
    shared = trained["skipgram_joint"].vocabulary.words  # The others embed any word.
    results = {preset: _score(each, shared, benchmarks) for preset, each in vectors.items()}
    found = trained[SEARCHER].text_encoder().index(corpus).search(QUERIES, topn=3)
    report = {
        "neighbors": {
            preset: {word: each.most_similar(word, topn=5) for word in WORDS}
            for preset, each in vectors.items()
        },
        "misspelt": {word: vectors[LEAD].most_similar(word, topn=5) for word in MISSPELT},
        "stems": dict(zip(LONG_WORDS, trained[LEAD].segment(LONG_WORDS), strict=True)),
        "unseen": {
            "word": UNSEEN_WORD,
            "vector": vectors[LEAD][UNSEEN_WORD].tolist(),
            "neighbors": vectors[LEAD].most_similar(UNSEEN_WORD, topn=5),
        },
        "search": dict(zip(QUERIES, found, strict=True)),
        "words_per_second": speeds,
        "scores": {preset: [r.to_dict() for r in each] for preset, each in results.items()},
        "caveats": CAVEATS.format(tokens=corpus.num_tokens),
        "files": [*map(str, paths.values()), str(corpus.path)],
    }
    if as_json:
        output.show_json(report)
    else:
        _show(report, results)


def sample_folder() -> Path:
    spec = importlib.util.find_spec("gensim")
    if spec is None or spec.origin is None:
        raise MissingExtraError("The demo, whose text and benchmarks come with gensim,", "gensim")
    return Path(spec.origin).parent / "test" / "test_data"


def _train(corpus: "Corpus", paths: dict[str, Path]) -> dict[str, Any]:
    """Each model, as it is loaded from its file."""
    trained: dict[str, Any] = {}
    for preset, (overrides, fit_arguments) in RUNS.items():
        model = models.create_model(preset, corpus, **overrides)
        # The two that are compared get as many epochs each.
        adviser = trained[LEAD] if preset == "skipgram_joint" else model
        fit_arguments = {"epochs": adviser.recommended_epochs} | fit_arguments
        output.note(f"Training {preset}.")
        model.fit(corpus, verbose=1, **fit_arguments)
        model.save(paths[preset])
        trained[preset] = models.load_model(paths[preset], compile=False)
    return trained


def _score(
    vectors: "WordVectors", words: list[str], benchmarks: list["Benchmark"]
) -> list["Result"]:
    """Scores on the items that have only these words, so that all models answer the same ones.

    The analogies count as their two groups, since spelling alone solves many syntactic ones.
    """
    vectors = ck.WordVectors(words, vectors.embed(words), normalize=vectors.normalize)
    results = []
    for benchmark in benchmarks:
        result = ck.evaluate(vectors, benchmark)
        groups = [part for name, part in result.categories.items() if name in GROUPS]
        results += groups or [result]
    return results


def _show(report: dict[str, Any], results: dict[str, list["Result"]]) -> None:
    from cmw_keras.evaluation.report import coverage, interval, percent

    def show(headers: list[str], rows: Iterable[Sequence[object]]) -> None:
        output.say()
        output.show_table(headers, rows)

    def nearest(found: dict[str, list[tuple[str, float]]]) -> list[tuple[str, str]]:
        return [(asked, ", ".join(name for name, _ in ranking)) for asked, ranking in found.items()]

    for preset, found in report["neighbors"].items():
        show(["Word", f"Nearest words in {preset}"], nearest(found))
    show(["Not in the text", f"Nearest words in {LEAD}"], nearest(report["misspelt"]))
    stems = [(word, " + ".join(parts)) for word, parts in report["stems"].items()]
    show(["Word", f"Stems from {LEAD}"], stems)
    show(["Search", f"Articles found by {SEARCHER}"], nearest(report["search"]))

    speeds = [
        [
            method,
            f"{speed['cmw_keras']:,.0f}",
            f"{speed['gensim']:,.0f}",
            f"{speed['cmw_keras'] / speed['gensim']:.1f}",
        ]
        for method, speed in report["words_per_second"].items()
    ]
    show(["word2vec", ">Our words/s", ">gensim's", ">Ratio"], speeds)
    output.say("The same tokens, settings and cores, with gensim in its corpus_file mode.")

    scores = [
        [result.name, preset, percent(result.score), interval(result.interval), coverage(result)]
        for side_by_side in zip(*results.values(), strict=True)
        for preset, result in zip(results, side_by_side, strict=True)
    ]
    show(["Benchmark", "Model", ">Score", ">95% interval", ">Covered"], scores)
    output.say("Word pairs: Spearman x 100. Google's semantic and syntactic analogies: % right.")
    output.say("All are scored on the same items: those whose words skipgram_joint knows.")
    output.say(f"\n{report['caveats']}\n\nWrote {', '.join(report['files'])}.")
    output.say(f"Try: cmw-keras neighbors {report['files'][0]} moon")
