"""The processor time of a tiny `fit` in a new process, with no compiled code and then with it."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks import Table

FIT = """
import time
import cmw_keras as ck

corpus = ck.Corpus.from_sentences([list("abcdefg")] * 50)
model = ck.create_model("skipgram_plain", corpus, output="negative_sampling", subsample=0)
start = time.process_time()
model.fit(corpus, epochs=1, verbose=0)
print(time.process_time() - start)
"""


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    table = Table("seconds", ["`fit`", "Seconds"])
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"NUMBA_CACHE_DIR": cache}
        for name in "The first after installing", "The first of a later process":
            printed = subprocess.check_output([sys.executable, "-c", FIT], env=variables)
            table.add(name, float(printed))
    yield table
