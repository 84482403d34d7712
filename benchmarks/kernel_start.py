"""Times a tiny `fit` in a new process: first with no compiled code, and then with it cached."""

import os
import subprocess
import sys
import tempfile

FIT = """
import time
import cmw_keras as ck

corpus = ck.Corpus.from_sentences([list("abcdefg")] * 50)
model = ck.create_model("skipgram_plain", corpus, output="negative_sampling", subsample=0)
start = time.perf_counter()
model.fit(corpus, verbose=0)
print(time.perf_counter() - start)
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        for name in "First", "Cached":
            variables = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds = float(subprocess.check_output([sys.executable, "-c", FIT], env=variables))
            print(f"{name}: {seconds:.1f} s")


if __name__ == "__main__":
    main()
