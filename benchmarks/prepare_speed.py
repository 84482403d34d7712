"""Times `Corpus.build` on a folder of text, and reading the result back.

Usage: python benchmarks/prepare_speed.py FOLDER [--output corpus.h5]
"""

import argparse
import json
import resource
import sys
import time

from cmw_keras.corpus import Corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="files in any format that Corpus.build detects")
    parser.add_argument("--output", help="keep the corpus here")
    arguments = parser.parse_args()

    start, cpu_start = time.perf_counter(), time.process_time()
    corpus = Corpus.build(arguments.folder, arguments.output, lowercase=True, punctuation=False)
    built, cpu_built = time.perf_counter(), time.process_time()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for span in corpus.spans(1 << 18):
        corpus.read(span)
    read = time.perf_counter()

    results = {
        "documents": corpus.num_documents,
        "tokens": corpus.num_tokens,
        "words_with_count_5": int((corpus.counts >= 5).sum()),
        "build_words_per_second": round(corpus.num_tokens / (built - start)),
        "build_words_per_cpu_second": round(corpus.num_tokens / (cpu_built - cpu_start)),
        "build_peak_megabytes": round(peak / (2**20 if sys.platform == "darwin" else 2**10)),
        "read_tokens_per_second": round(corpus.num_tokens / (read - built)),
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
