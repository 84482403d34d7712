import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

import pytest


@pytest.fixture(scope="session")
def spacy_folder(tmp_path_factory):
    """A tiny spaCy parser that has learnt one sentence."""
    import spacy
    from spacy.training import Example

    spacy.util.fix_random_seed(0)
    pipeline = spacy.blank("xx")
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
    folder = tmp_path_factory.mktemp("spacy")
    pipeline.to_disk(folder)
    return folder


class CoreNLP(BaseHTTPRequestHandler):
    """Answers in CoreNLP's JSON: arcs count from 1, the root's comes first and has governor 0.

    The server's `choose_root` picks one word, on which all the others depend.
    """

    def do_POST(self):
        self.server.properties = json.loads(parse_qs(urlparse(self.path).query)["properties"][0])
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.on_request(text)
        if len(text.encode("utf-16-le")) > 2 * 100_000:
            self.answer(400, "Request is too long to be handled by server")
        elif any(word in text.split() for word in self.server.failing):
            self.answer(500, "CoreNLP request timed out")
        elif "html" in text:
            self.answer(200, "<html>")
        else:
            self.server.answered.append(text)
            sentences = [self.sentence(*numbered) for numbered in enumerate(text.split("\n"))]
            self.answer(200, json.dumps({"sentences": sentences}).replace("\\u0007", "\a"))

    def sentence(self, index, line):
        words = ["ROOT", *line.split()]
        root = words.index(self.server.choose_root(words[1:], key=len))
        links = [(0, root)] + [(root, n) for n in range(1, len(words)) if n != root]
        arcs = [
            {
                "dep": "dep" if governor else "ROOT",
                "governor": governor,
                "governorGloss": words[governor],
                "dependent": dependent,
                "dependentGloss": words[dependent],
            }
            for governor, dependent in links
        ]
        tokens = [{"index": n, "word": word, "pos": "NN"} for n, word in enumerate(words) if n]
        return {"index": index, "basicDependencies": arcs, "tokens": tokens}

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), CoreNLP) as server:
        server.parser = f"corenlp:http://127.0.0.1:{server.server_port}"
        server.choose_root, server.failing, server.answered = max, {"fail"}, []
        server.on_request = lambda text: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
