"""Wang et al.'s joint learning of word, sentence, paragraph and document vectors.

A token's way to a weight update: `fit` asks `JointModel.make_trainer` for a trainer.
`batches.buffers` reads and shuffles spans of the corpus. Then either `batches.kernel` groups their
tokens for `fused.trainer`, which calls `cmw_keras.kernels`, or `batches.graph` makes minibatches for
the layers that `graph` joins. `queries` reads the trained tables.
"""
