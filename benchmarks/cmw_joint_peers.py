"""Sets the scores of `cmw_joint` beside those of gensim's skip-gram, CBOW and FastText.

It prints Markdown tables. Finished runs are kept in the results folder, and not trained again.
"""

import time
from collections.abc import Sequence

import cmw_keras as ck
from benchmarks.peers import Trained, train_peer
from benchmarks.probes import SETS, UNSEEN, Probes
from benchmarks.runs import Runs, argument_parser, difference, print_header, print_row
from cmw_keras.evaluation import Result

OURS, PEERS = "cmw_joint", ["skip-gram", "CBOW", "FastText"]


def train_ours(runs: Runs, unseen: Sequence[str]) -> Trained:
    """Times `create_model` and every stage of `fit`. The vectors come from the inference file."""
    start = time.perf_counter()
    model = ck.create_model(OURS, runs.corpus)
    history = model.fit(runs.corpus, epochs=runs.epochs, verbose=2)
    seconds = time.perf_counter() - start
    print({stage: round(facts["seconds"]) for stage, facts in history.stages.items()})
    model.save(runs.folder / f"{OURS}.keras")
    model.save_for_inference(small := runs.folder / f"{OURS}, for inference.keras")
    vectors = ck.load_model(small).word_vectors()
    others = dict(zip(unseen, vectors.embed(unseen), strict=True))
    return Trained(vectors.words, vectors.matrix, others, seconds, small.stat().st_size)


def best(results: Sequence[dict[str, Result]]) -> dict[str, Result]:
    """On each set, the best of the results that cover it."""
    return {
        name: max((own[name] for own in results if name in own), key=lambda result: result.score)
        for name in SETS + UNSEEN
        if any(name in own for own in results)
    }


def print_scores(title: str, probes: Probes, trained: dict[str, Trained]) -> None:
    rows = {
        name: best([probes.score(trained[name].vectors(centred=flag)) for flag in (False, True)])
        for name in trained
        if name != OURS
    }
    rival, ours = best(list(rows.values())), probes.score(trained[OURS].vectors())
    print_header(title, *ours)
    for name, results in (rows | {f"`{OURS}`": ours}).items():
        print_row(name, *(f"{100 * results[s].score:.1f}" if s in results else "" for s in ours))
    print_row("Less the best peer", *(difference(ours[name], rival[name]) for name in rival))
    print_row("Items", *(f"{result.covered:,}" for result in ours.values()))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    arguments = parser.parse_args()
    runs = Runs(arguments)
    print(f"{runs.corpus.num_tokens:,} tokens, {runs.epochs} epochs")
    unseen = Probes.read(arguments.data, runs.corpus).unseen_words()
    paths = {name: runs.folder / f"{name}.npz" for name in [*arguments.peers, OURS]}
    for name, path in paths.items():
        if name == OURS and not path.exists():
            train_ours(runs, unseen).save(path)
        elif not path.exists():
            train_peer(name, runs.corpus, runs.epochs, runs.folder, unseen)
    trained = {name: Trained.load(path) for name, path in paths.items()}
    for half in "both", "other":
        print_scores(f"Half: {half}", Probes.read(arguments.data, runs.corpus, half), trained)


if __name__ == "__main__":
    main()
