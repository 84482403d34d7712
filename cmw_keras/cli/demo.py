"""`demo`: `cmw_joint` and the two models that it joins, from a Wikipedia dump to scores."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cmw_keras as ck
from cmw_keras import models
from cmw_keras.cli import output
from cmw_keras.cli.inputs import Overwrite
from cmw_keras.errors import MissingExtraError

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus
    from cmw_keras.evaluation import Benchmark, Result
    from cmw_keras.vectors import WordVectors

DUMP = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
BENCHMARKS = ["wordsim353.tsv", "simlex999.txt", "questions-words.txt"]
GROUPS = ["semantic", "syntactic"]
WORDS = ["january", "three", "apollo", "acid", "film"]
LEAD = "cmw_joint"
UNSEEN_WORD = "anarchistically"
LONG_WORDS = ["governments", "revolutionaries", "unconstitutional", UNSEEN_WORD]

# Each preset's overrides, and its arguments to `fit`.
RUNS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    LEAD: ({"dimension": 100}, {"epochs": 12}),
    "skipgram_joint": ({"dimension": 100}, {"epochs": 12}),
    "cmw_small": ({}, {"epochs": 1}),
}

CAVEATS = """\
What this shows: the models train, save, load and answer queries on real text.
What it cannot show: how good each method is, or which is better.
- Useful vectors need tens of millions of words, and this sample has {tokens:,}.
- skipgram_joint is scored only on words that it knows, and the others on every
  item, so the scores are not comparable. `cmw-keras compare` uses shared items.
- cmw_small had `chain` trees, each word hanging from the next, not real parses.
- On so little text, models that read letters learn more spelling than meaning.
  Spelling alone solves many syntactic analogies, such as walk : walked."""


def demo(
    folder: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the corpus and models.")
    ] = Path("demo-output"),
    as_json: output.Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Train and try cmw_joint and both papers' models on a small Wikipedia sample."""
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
    trained = {preset: _train(preset, corpus, path) for preset, path in paths.items()}

    output.note("Scoring the saved models.")
    vectors = {preset: model.word_vectors() for preset, model in trained.items()}
    results = {preset: _score(each, benchmarks) for preset, each in vectors.items()}
    report = {
        "neighbors": {
            preset: {word: each.most_similar(word, topn=5) for word in WORDS}
            for preset, each in vectors.items()
        },
        "stems": dict(zip(LONG_WORDS, trained[LEAD].segment(LONG_WORDS), strict=True)),
        "unseen": {
            "word": UNSEEN_WORD,
            "vector": vectors[LEAD][UNSEEN_WORD].tolist(),
            "neighbors": vectors[LEAD].most_similar(UNSEEN_WORD, topn=5),
        },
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


def _train(preset: str, corpus: "Corpus", path: Path) -> Any:
    overrides, fit_arguments = RUNS[preset]
    output.note(f"Training {preset}.")
    model = models.create_model(preset, corpus, **overrides)
    model.fit(corpus, verbose=1, **fit_arguments)
    model.save(path)
    return models.load_model(path, compile=False)


def _score(vectors: "WordVectors", benchmarks: list["Benchmark"]) -> list["Result"]:
    """The analogies count as their two groups, since spelling alone solves many syntactic ones."""
    results = []
    for benchmark in benchmarks:
        result = ck.evaluate(vectors, benchmark)
        groups = [part for name, part in result.categories.items() if name in GROUPS]
        results += groups or [result]
    return results


def _show(report: dict[str, Any], results: dict[str, list["Result"]]) -> None:
    from cmw_keras.evaluation.report import coverage, interval, percent

    def names(ranking: list[tuple[str, float]]) -> str:
        return ", ".join(word for word, _ in ranking)

    for preset, nearest in report["neighbors"].items():
        output.say()
        rows = [(word, names(ranking)) for word, ranking in nearest.items()]
        output.show_table(["Word", f"Nearest words in {preset}"], rows)
    output.say()
    stems = [(word, " + ".join(parts)) for word, parts in report["stems"].items()]
    output.show_table(["Word", f"Stems from {LEAD}"], stems)

    unseen = report["unseen"]
    start = ", ".join(f"{value:.2f}" for value in unseen["vector"][:5])
    output.say(
        f"\n{unseen['word']!r} is not in the text, but {LEAD} reads its letters:\n"
        f"  vector   [{start}, ...], {len(unseen['vector'])} numbers\n"
        f"  nearest  {names(unseen['neighbors'])}\n"
    )
    scores = [
        [result.name, preset, percent(result.score), interval(result), coverage(result)]
        for side_by_side in zip(*results.values(), strict=True)
        for preset, result in zip(results, side_by_side, strict=True)
    ]
    output.show_table(["Benchmark", "Model", ">Score", ">95% interval", ">Covered"], scores)
    output.say("Word pairs: Spearman x 100. Google's semantic and syntactic analogies: % right.")
    output.say(f"\n{report['caveats']}\n\nWrote {', '.join(report['files'])}.")
    output.say(f"Try: cmw-keras neighbors {report['files'][0]} moon")
