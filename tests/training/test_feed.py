import keras
import pytest

from cmw_keras.training.feed import GraphTrainer


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="Only it uses tf.data")
def test_no_tuner_thread_can_hold_up_the_end_of_fit(small_model, topic_corpus):
    model = small_model()
    batches, _ = model.make_batches(topic_corpus, 0.0, training=True)
    assert (
        GraphTrainer(model, batches, model.split_of)
        .scoring_dataset(None)
        .options()
        .autotune.enabled
        is False
    )
