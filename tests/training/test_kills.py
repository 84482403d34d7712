from benchmarks import kills


def test_killed_runs_resume_to_the_same_weights(topic_corpus):
    options = {"dimension": 4, "subsample": 0, "min_count": 1, "unit_memory": 0.004}
    # It raises if a weight differs, or if the runs are not killed.
    assert kills.kill_and_resume("skipgram_joint", str(topic_corpus.path), 2, 3, options) >= 1
