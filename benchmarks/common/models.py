"""Training the text models that several benchmarks need."""

from collections.abc import Iterable
from typing import Any

import cmw_keras as ck


def trained(preset: str, corpus: "ck.Corpus", **settings: Any) -> Any:
    """With one thread, so that the weights do not depend on the machine's cores."""
    model = ck.create_model(preset, corpus, **settings)
    model.compile(threads=1)
    model.fit(corpus, verbose=0)
    return model


def trained_cmw_text(texts: Iterable[str], **settings: Any) -> Any:
    options: dict[str, Any] = {"lowercase": True, "punctuation": False, "workers": 1}
    with ck.Corpus.from_texts(filter(None, texts), language="en", **options) as corpus:
        return trained("cmw_text", corpus, **settings)
