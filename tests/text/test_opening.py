"""Corpora, benchmarks and vectors are opened alike, and refused in the same words."""

import gzip
import subprocess
import sys

import pytest

from cmw_keras import Corpus, InputError, WordVectors
from cmw_keras.evaluation import read_benchmark

TEXT = "café tea 1\ntea milk 2\nmilk café 3\n"


def corpus_words(path, **options):
    with Corpus.build(path, workers=1, **options) as corpus:
        return corpus.words


def benchmark_words(path, **options):
    return read_benchmark(path, **options).items[0]


@pytest.mark.parametrize("read", [corpus_words, benchmark_words])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, read, encoding):
    (path := tmp_path / "a.txt").write_text(TEXT, encoding)
    with pytest.raises(InputError, match=r"a\.txt: not utf-8 text.*encoding="):
        read(path)
    assert read(path, encoding=encoding)[0] == "café"


@pytest.mark.parametrize("read", [corpus_words, benchmark_words])
def test_null_bytes_and_unknown_encodings_are_refused(tmp_path, read):
    (path := tmp_path / "a.txt").write_text("cafe tea 1\n", "utf-16-le")
    with pytest.raises(InputError, match="null bytes"):
        read(path)
    for encoding in "klingon", "hex":
        with pytest.raises(InputError, match="Unknown encoding"):
            read(path, encoding=encoding)


@pytest.mark.parametrize("read", [corpus_words, benchmark_words, WordVectors.load_word2vec])
def test_a_compressed_file_may_have_a_byte_order_mark_but_not_be_cut_short(tmp_path, read):
    text = "café 1 2\n" if read == WordVectors.load_word2vec else TEXT
    data = gzip.compress(text.encode("utf-8-sig"))
    (path := tmp_path / "a.gz").write_bytes(data)
    assert next(iter(read(path))) == "café"
    path.write_bytes(data[:-9])
    with pytest.raises(InputError, match=r"a\.gz: truncated or damaged"):
        read(path)


def test_reading_vectors_does_not_import_the_tokenizer():
    script = "import sys, cmw_keras.vectors; print('cmw_keras.text.tokens' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
