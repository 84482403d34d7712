"""Times training and queries against gensim. Run it on an idle machine.

large, small: whole scripts that train on the first sentences of the corpus.
compiling: the first `fit` after installing.
serving: queries to the `cmw_joint` that the benchmark `words` trains and keeps in the cache.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import joblib
from threadpoolctl import threadpool_limits

import cmw_keras as ck
from benchmarks import Table
from benchmarks.common.cache import add_cache_argument
from benchmarks.common.cells import difference
from benchmarks.common.data import (
    add_corpus_argument,
    add_data_argument,
    word_sets,
    write_sentences,
)
from benchmarks.common.timing import (
    Times,
    add_repeats_argument,
    add_speeds,
    in_turns,
    processor_seconds,
    run_script,
    speed_table,
)
from benchmarks.words import cmw_joint_file, load_binary

# Each preset's peer. The word2vec presets have gensim's defaults, and FastText is as in `words`.
PEERS = {
    "word2vec_skipgram": ("Word2Vec", "sg=1"),
    "word2vec_cbow": ("Word2Vec", "sg=0"),
    "cmw_joint": ("FastText", "sg=1, vector_size=300, sample=1e-4"),
}
SETS = ["WS-353", "SCWS", "RW", "Google", "MSR"]
QUERIES, TEXTS = 200, 10_000

OUR_TRAINING = """
import sys, time
import cmw_keras as ck

with open(sys.argv[1], encoding="utf-8") as lines:
    corpus = ck.Corpus.from_sentences([line.split() for line in lines])
model = ck.create_model("{preset}", corpus)
start = time.perf_counter()
model.fit(corpus, verbose=0)
print(time.perf_counter() - start)
model.word_vectors().save_word2vec(sys.argv[2], binary=True)
"""
GENSIM_TRAINING = """
import sys, time
import gensim

model = gensim.models.{kind}({settings}, workers={workers})
model.build_vocab(corpus_file=sys.argv[1])
start = time.perf_counter()
model.train(corpus_file=sys.argv[1], epochs=model.epochs, total_words=model.corpus_total_words)
print(time.perf_counter() - start)
model.wv.save_word2vec_format(sys.argv[2], binary=True)
"""
FIRST_FIT = """
import time
import cmw_keras as ck

corpus = ck.Corpus.from_sentences([list("abcdefg")] * 50)
model = ck.create_model("{preset}", corpus, subsample=0)
start = time.perf_counter()
model.fit(corpus, epochs=1, verbose=0)
print(time.perf_counter() - start)
"""
OUR_START = """
import sys
import cmw_keras as ck

print(ck.TextEncoder.load(sys.argv[1]).encode(["the"]).size)
"""
GENSIM_START = """
import sys
from gensim.models import KeyedVectors

print(KeyedVectors.load(sys.argv[1], mmap="r")["the"].size)
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parts = ["large", "small", "compiling", "serving"]
    add_corpus_argument(parser)
    add_data_argument(parser)
    add_cache_argument(parser)
    add_repeats_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--large", type=int, default=4_000_000, help="the tokens of that part")
    parser.add_argument("--small", type=int, default=500_000, help="the tokens of that part")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    corpus, repeats = ck.Corpus.open(arguments.corpus), arguments.repeats
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "large" in arguments.parts:
            yield training("large", corpus, arguments.large, repeats, folder)
            yield score_differences(arguments.data, folder)
        if "small" in arguments.parts:
            yield training("small", corpus, arguments.small, repeats, folder)
        if "compiling" in arguments.parts:
            yield compiling(folder)
        if "serving" in arguments.parts:
            yield serving(corpus, cmw_joint_file(corpus, arguments.cache), repeats, folder)


def training(name: str, corpus: ck.Corpus, tokens: int, repeats: int, folder: Path) -> Table:
    """Leaves the last vectors of each preset and of its peer in the folder."""

    def timed(script: str, vectors: str) -> Times:
        fitting, whole = run_script(script, text, folder / vectors)
        return {"Training": fitting, "Whole script": whole}

    text, share = folder / "sentences.txt", tokens / corpus.num_tokens
    write_sentences(corpus, text, round(share * corpus.num_sentences))
    table = speed_table(name, f"{len(text.read_bytes().split()) / 1e6:.1f}M tokens")
    run_script(FIRST_FIT.format(preset="cmw_joint"))  # so that the kernels are compiled
    for preset, (kind, settings) in PEERS.items():
        ours = OUR_TRAINING.format(preset=preset)
        theirs = GENSIM_TRAINING.format(kind=kind, settings=settings, workers=joblib.cpu_count())
        jobs = {
            "ours": partial(timed, ours, f"{preset}.bin"),
            "gensim": partial(timed, theirs, f"{preset}-peer.bin"),
        }
        add_speeds(table, f"`{preset}` against `{kind}`", *in_turns(jobs, repeats).values())
    return table


def score_differences(data: Path, folder: Path) -> Table:
    table, sets = Table("scores", ["Ours less gensim's", *SETS]), word_sets(data, SETS).values()
    for preset in PEERS:
        ours, theirs = (load_binary(folder / f"{preset}{end}.bin") for end in ("", "-peer"))
        cells = (difference(ck.evaluate(ours, items), ck.evaluate(theirs, items)) for items in sets)
        table.add(f"`{preset}`", *cells)
    return table


def compiling(folder: Path) -> Table:
    table, script = (
        Table("compiling", ["`fit`", "Seconds"]),
        FIRST_FIT.format(preset="word2vec_cbow"),
    )
    for label in "The first after installing", "The first of a later process":
        seconds, _ = run_script(script, NUMBA_CACHE_DIR=str(folder / "compiled"))
        table.add(label, seconds)
    return table


def serving(corpus: ck.Corpus, model_file: Path, repeats: int, folder: Path) -> Table:
    """gensim gets the same vectors, in the file that it loads fastest."""
    our_file, their_file = folder / "inference.keras", str(folder / "vectors.kv")
    ck.load_model(model_file).save_for_inference(our_file)
    ours = ck.TextEncoder.load(our_file).word_vectors()
    (theirs := ours.to_gensim()).save(their_file)
    words = ours.words[:: max(1, len(ours) // QUERIES)]
    texts = [" ".join(tokens) for tokens in islice(corpus.sentences(), TEXTS)]

    def a_query(vectors: ck.WordVectors) -> float:
        vectors.most_similar(words[0])  # Both libraries then keep the vectors' lengths.
        return processor_seconds(lambda: [vectors.most_similar(w) for w in words]) / len(words)

    def times(start: float, query: float, in_a_batch: float, encoding: float) -> Times:
        return {
            "A new process gets one vector": start,
            "`most_similar`": query,
            "A query in `most_similar_batch`": in_a_batch,
            f"Encoding {len(texts):,} sentences": encoding,
        }

    def time_ours() -> Times:
        batch = processor_seconds(partial(ours.most_similar_batch, words)) / len(words)
        encoder = ck.TextEncoder.load(our_file)  # A new one has not yet met the unseen words.
        encoding = processor_seconds(partial(encoder.encode_quietly, texts))
        return times(run_script(OUR_START, our_file)[1], a_query(ours), batch, encoding)

    def time_gensim() -> Times:
        query = a_query(theirs)  # It has no call for a batch.
        encoding = processor_seconds(lambda: [theirs.get_mean_vector(t.split()) for t in texts])
        return times(run_script(GENSIM_START, their_file)[1], query, query, encoding)

    with threadpool_limits(1):
        runs = in_turns({"ours": time_ours, "gensim": time_gensim}, repeats)
    table = speed_table("serving", f"{len(ours):,} words")
    add_speeds(table, "Against `KeyedVectors`", *runs.values())
    return table
