"""word2vec's training, compiled by Numba for the processor at hand. It knows nothing of Keras.

Read it in this order:

    levels     what is predicted from what, as rows of one table
    sampling   subsampling, windows and negatives: all that is random
    blocks     a block of nodes as weighted links between queries and rows
    linking    which links each context makes
    update     the update itself, on the primitives of `vectors` and `matrices`
    rounds     how several workers share the table and still give one result
    threads    the loop that runs the workers
    engine     `Kernel`, which owns the memory and the threads

Several processes add:

    changes    what a process has changed, in a form to send
    curvature  how far their changes to one row may be added up
    merging    `Merger`, which keeps their tables equal

`minibatches` makes the Keras graph's inputs, and `bags` is `cmw_text`'s own kernel.
"""
