import sys

import pytest

from cmw_keras.errors import InputError, MissingExtraError
from cmw_keras.text import TextSettings, get_parser, trees
from cmw_keras.text.parsers import spacy_model


def test_chain():
    assert get_parser("chain")([["a", "b", "c"], [], ["d"]]) == [[1, 2, -1], [], [-1]]


def test_unknown_parser_lists_the_known():
    with pytest.raises(InputError, match=r"'stanza'.*chain, spacy"):
        get_parser("stanza")


@pytest.mark.parametrize(
    ("answer", "message"),
    [([[-1]], "one head a token"), ([[1, 0]], "cycle"), ([[2, -1]], "outside the sentence")],
)
def test_a_users_parser_is_checked(answer, message):
    with pytest.raises(InputError, match=message):
        get_parser(lambda sentences: answer)([["a", "b"]])


def test_a_users_forest_becomes_a_tree():
    assert get_parser(lambda sentences: [[-1, -1]])([[], ["a", "b"]]) == [[], [-1, 0]]


def test_spacy_by_folder(tmp_path, spacy_folder):
    import spacy

    spacy.blank("xx").to_disk(tmp_path / "blank")
    learnt = ["the", "cat", "eats", "fish"]
    known, long = get_parser(f"spacy:{spacy_folder}")([learnt, [*learnt, ".", "a b"] * 3])
    assert known == [1, 2, -1, 2]
    assert (len(long), long.count(-1), trees.find_fault(long)) == (18, 1, None)
    with pytest.raises(InputError, match="no dependency parser"):
        get_parser(f"spacy:{tmp_path / 'blank'}")
    with pytest.raises(InputError, match="spacy download"):
        get_parser(f"spacy:{tmp_path / 'absent'}")


def test_spacy_sees_its_own_tokens_and_the_spaces(monkeypatch):
    import spacy

    text, seen = """Dr. Li can't say "well-known" (yet).""", []
    pipeline = spacy.blank("en")

    def pipe(documents):
        for document in documents:
            seen.append([word.text_with_ws for word in document])
            yield document

    monkeypatch.setattr(pipeline, "pipe", pipe)
    written = TextSettings(parser="spacy").tokenize(text)
    parses = spacy_model.parse(pipeline, [written, list(written[2:])])
    theirs = [word.text_with_ws for word in pipeline.make_doc(text)]
    assert seen == [theirs, theirs[1:]] and list(map(len, parses)) == [
        len(written),
        len(written) - 2,
    ]


def test_spacy_is_an_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(MissingExtraError, match="spacy"):
        get_parser("spacy")


def test_corenlp_keeps_our_tokens_and_sentences(server):
    parse = get_parser(server.parser)
    sentences = [["New York", "café", "wins"], ["a\nb"], ["a", "bell\a", ".", "b"]]
    assert parse(sentences) == [[-1, 0, 0], [-1], [1, -1, 1, 1]]
    assert server.properties["tokenize.whitespace"] == server.properties["ssplit.eolonly"] == "true"
    assert server.properties["annotators"].endswith("depparse")
    assert server.properties["outputFormat"] == "json"


def test_corenlp_requests_stay_within_the_servers_limit(server):
    sentences = [["𐐷" * 500] * 1000, *[["x" * 100] * 30] * 100]
    assert get_parser(server.parser)(sentences) == [[-1] + [0] * (len(s) - 1) for s in sentences]


@pytest.mark.parametrize("word", ["fail", "html"])
def test_corenlp_failure_names_the_server(server, word):
    with pytest.raises(InputError, match=f"127.0.0.1:{server.server_port}"):
        get_parser(server.parser)([[word]])
