"""all-MiniLM-L6-v2, the pretrained peer and teacher. It is downloaded when it is first used."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

REPOSITORY = "Xenova/all-MiniLM-L6-v2"  # an ONNX export, with 8-bit weights
WORD_PIECES = 256  # It reads no more of a text.


def encode(texts: Iterable[str]) -> np.ndarray:
    """A vector of length 1 for each text."""
    vectors = np.array([_load()(text) for text in texts])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@cache
def _load() -> Callable[[str], np.ndarray]:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(WORD_PIECES)
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    weights = hf_hub_download(REPOSITORY, "onnx/model_quantized.onnx")
    network = onnxruntime.InferenceSession(weights, options)

    def mean_state(text: str) -> np.ndarray:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        return network.run(None, inputs)[0][0].mean(axis=0)

    return mean_state
