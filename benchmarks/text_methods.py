"""`cmw_text` and its peers. Each trains, and returns a function that encodes."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

import cmw_keras as ck
from benchmarks.text_tasks import Task

Encode = Callable[[list[str]], Any]
DIMENSION = 300
MINILM = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers/all-MiniLM-L6-v2 as ONNX


def words(text: str, language: str = "en") -> list[str]:
    if language == "tr":
        text = text.replace("İ", "i").replace("I", "ı")
    return re.findall(r"\w+", text.lower())


def trained(task: Task, threads: int, epochs: int | None = None, **settings: Any) -> Any:
    options: dict[str, Any] = {"lowercase": True, "punctuation": False, "workers": 1}
    texts = filter(None, task.texts)
    with ck.Corpus.from_texts(texts, language=task.language, **options) as text:
        model = ck.create_model("cmw_text", text, **settings)
        model.compile(threads=threads)
        model.fit(text, epochs=model.recommended_epochs if epochs is None else epochs, verbose=0)
    return model


def cmw_text(task: Task, threads: int, **settings: Any) -> Encode:
    return trained(task, threads, **settings).text_encoder().encode_quietly


def bm25(task: Task, threads: int) -> Encode:
    """Stemmed, without stop words. It "encodes" a query as its score for each document."""
    import bm25s
    import Stemmer

    def tokens(texts: list[str]) -> list[list[str]]:
        options = {"stopwords": "en", "return_ids": False, "show_progress": False}
        return bm25s.tokenize(texts, stemmer=Stemmer.Stemmer("english"), **options)

    index = bm25s.BM25()
    index.index(tokens(task.texts), show_progress=False)
    return lambda queries: np.array([index.get_scores(one) for one in tokens(queries)])


def _weighting(task: Task) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        analyzer=lambda text: words(text, task.language), sublinear_tf=True, dtype=np.float32
    )


def tfidf(task: Task, threads: int) -> Encode:
    return _weighting(task).fit(task.texts).transform


def lsa(task: Task, threads: int) -> Encode:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.pipeline import make_pipeline

    steps = make_pipeline(_weighting(task), TruncatedSVD(DIMENSION, random_state=0))
    return steps.fit(task.texts).transform


def doc2vec(task: Task, threads: int) -> Encode:
    """DBOW for 20 epochs. The training texts keep their trained vectors."""
    from gensim.models.doc2vec import Doc2Vec, TaggedDocument

    tagged = [TaggedDocument(words(one, task.language), [i]) for i, one in enumerate(task.texts)]
    options = {"dm": 0, "min_count": 2, "sample": 1e-4, "epochs": 20, "workers": threads}
    model = Doc2Vec(tagged, vector_size=DIMENSION, **options)

    def encode(texts: list[str]) -> np.ndarray:
        if texts is task.texts:
            return model.dv.vectors
        return np.array([model.infer_vector(words(one, task.language)) for one in texts])

    return encode


def fasttext(task: Task, threads: int) -> Encode:
    """Skip-gram for 10 epochs, averaged with the weights of Arora, Liang and Ma 2017."""
    from gensim.models import FastText

    texts = [words(one, task.language) for one in task.texts]
    options = {"sg": 1, "min_count": 2, "sample": 1e-4, "alpha": 0.05, "bucket": 500_000}
    vectors = FastText(texts, vector_size=DIMENSION, epochs=10, workers=threads, **options).wv
    counts = Counter(chain.from_iterable(texts))
    half_weight_at = 1e-3 * counts.total()

    def mean(tokens: list[str]) -> np.ndarray:
        weights = np.array([1 / (1 + counts[one] / half_weight_at) for one in tokens], np.float32)
        return weights @ vectors[tokens] / weights.sum() if tokens else np.zeros(DIMENSION)

    return lambda texts: np.array([mean(words(one, task.language)) for one in texts], np.float32)


def minilm(task: Task, threads: int) -> Encode:
    """Pretrained, with 8-bit weights. It reads a text's first 256 word pieces."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    network = onnxruntime.InferenceSession(
        hf_hub_download(MINILM, "onnx/model_quantized.onnx"), options
    )

    def mean(text: str) -> np.ndarray:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return network.run(None, inputs)[0][0].mean(axis=0)

    return lambda texts: np.array([mean(one) for one in texts])


METHODS: dict[str, Callable[..., Encode]] = {
    method.__name__: method for method in (cmw_text, bm25, tfidf, lsa, doc2vec, fasttext, minilm)
}
