import pytest

import cmw_keras as ck

SMALL = {"dimension": 75, "learned_dimension": 8, "topic_dimension": 3}
SMALL |= {"batch_size": 16, "span": 6, "window": 20}


@pytest.fixture(scope="session")
def create(topic_corpus):
    def create(corpus=topic_corpus, **overrides):
        return ck.create_model("cmw_text", corpus, **SMALL | overrides)

    return create
