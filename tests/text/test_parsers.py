import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlparse

import pytest

from cmw_keras.errors import InputError, MissingExtraError
from cmw_keras.text import get_parser, trees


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


def test_spacy_by_folder(tmp_path):
    import spacy
    from spacy.training import Example

    spacy.util.fix_random_seed(0)
    pipeline = spacy.blank("xx")
    pipeline.to_disk(tmp_path / "blank")
    model = {"hidden_width": 16, "tok2vec": {"width": 16, "depth": 1, "embed_size": 50}}
    default = pipeline.get_factory_meta("parser").default_config["model"]
    model = {**default, **model, "tok2vec": {**default["tok2vec"], **model["tok2vec"]}}
    pipeline.add_pipe("parser", config={"min_action_freq": 1, "model": model})
    gold = {"heads": [1, 2, 2, 2], "deps": ["det", "nsubj", "ROOT", "obj"]}
    examples = [Example.from_dict(pipeline.make_doc("the cat eats fish"), gold)]
    optimizer = pipeline.initialize(lambda: examples)
    optimizer.learn_rate = 0.02
    for _ in range(25):
        pipeline.update(examples, sgd=optimizer)
    pipeline.to_disk(tmp_path / "tiny")

    learnt = ["the", "cat", "eats", "fish"]
    known, long = get_parser(f"spacy:{tmp_path / 'tiny'}")([learnt, [*learnt, ".", "a b"] * 3])
    assert known == [1, 2, -1, 2]
    assert (len(long), long.count(-1), trees.find_fault(long)) == (18, 1, None)
    with pytest.raises(InputError, match="no dependency parser"):
        get_parser(f"spacy:{tmp_path / 'blank'}")
    with pytest.raises(InputError, match="spacy download"):
        get_parser(f"spacy:{tmp_path / 'absent'}")


def test_spacy_is_an_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(MissingExtraError, match="spacy"):
        get_parser("spacy")


class CoreNLP(BaseHTTPRequestHandler):
    """Answers in CoreNLP's JSON: arcs count from 1, the root's comes first and has governor 0."""

    def do_POST(self):
        self.server.properties = json.loads(parse_qs(urlparse(self.path).query)["properties"][0])
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        sentences = []
        for index, line in enumerate(text.split("\n")):
            last = len(line.split())
            arcs = [{"dep": "ROOT", "governor": 0, "dependent": last}]
            arcs += [{"dep": "dep", "governor": last, "dependent": n} for n in range(1, last)]
            sentences.append({"index": index, "basicDependencies": arcs})
        self.send_response(500 if "fail" in text else 200)
        self.end_headers()
        self.wfile.write(
            b"<html>" if "html" in text else json.dumps({"sentences": sentences}).encode()
        )

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), CoreNLP) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_corenlp_keeps_our_tokens_and_sentences(server):
    parse = get_parser(f"corenlp:http://127.0.0.1:{server.server_port}")
    assert parse([["New York", "café", "wins"], ["a\nb"]]) == [[2, 2, -1], [-1]]
    assert server.properties["tokenize.whitespace"] == server.properties["ssplit.eolonly"] == "true"
    assert server.properties["annotators"].endswith("depparse")


@pytest.mark.parametrize("word", ["fail", "html"])
def test_corenlp_failure_names_the_server(server, word):
    with pytest.raises(InputError, match=f"127.0.0.1:{server.server_port}"):
        get_parser(f"corenlp:http://127.0.0.1:{server.server_port}")([[word]])
