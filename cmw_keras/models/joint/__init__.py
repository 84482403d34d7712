"""Wang et al.'s joint learning of word, sentence, paragraph and document vectors.

`batches.buffers` reads and shuffles spans of the corpus. Then either `batches.kernel` groups their
tokens for `kernel`, which calls `cmw_keras.kernels.word2vec`, or `batches.graph` makes minibatches
for the layers that `graph` joins. `documents` keeps the vectors of the levels above words.
"""
