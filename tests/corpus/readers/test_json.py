"""JSON Lines, arrays and indented objects."""

import json

import pytest

from cmw_keras.corpus import Corpus
from tests.corpus.readers.samples import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore:.* (have no words|repeat an earlier one's label)")


def test_empty_documents_are_counted(build):
    assert build(SAMPLES["jsonl"][0]).summary()["skipped"] == {"empty documents": 2}


def test_labels_from_files_are_composed(build):
    assert build('{"title": "Cafe\u0301", "text": "x"}').labels == ["Caf\u00e9"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("wrap", [lambda text: {"text": text, "n": [1]}, str])
def test_a_json_array_is_read_as_json_lines_would_be(build, indent, wrap):
    texts = ['One ], "two".\n\nThree', "long " * 30_000, *(f"Text {n} " * 40 for n in range(400))]
    corpus = build(json.dumps(list(map(wrap, texts)), indent=indent))
    assert corpus.fingerprint == Corpus.from_texts(texts).fingerprint


def test_indented_objects_are_read_in_a_row(build):
    records = [{"title": "cut \ud83d", "text": "a b"}, {"text": "c"}]
    corpus = build("\n".join(json.dumps(record, indent=2) for record in records))
    assert (corpus.words, corpus.labels) == (["a", "b", "c"], ["cut ", "1"])
