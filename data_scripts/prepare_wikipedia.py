"""Turns a Wikipedia dump, or WikiExtractor's output, into each paper's kind of corpus.

Wang et al. need words alone. Li and Lyons keep case and punctuation, and need dependency trees.
"""

import argparse
from pathlib import Path

import cmw_keras as ck


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a dump, or a folder of WikiExtractor files")
    parser.add_argument("folder", type=Path, help="where joint.h5 and cmw.h5 go")
    parser.add_argument("--parser", default="spacy", help="spacy, corenlp or chain")
    arguments = parser.parse_args()
    source, folder = arguments.source, arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    print(ck.Corpus.build(source, folder / "joint.h5", lowercase=True, punctuation=False))
    print(ck.Corpus.build(source, folder / "cmw.h5", parser=arguments.parser))


if __name__ == "__main__":
    main()
