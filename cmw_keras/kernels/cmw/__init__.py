"""CMW's gradients on a CPU: those of the Keras graph, with less arithmetic. Keras applies them.

It is NumPy, but for the innermost loops and `products`, which Numba compiles. Read in this order:

    tries         words as a tree of prefixes, each of which is read once
    gates         the element-wise parts of an LSTM step
    sweeps        the loops over the levels of a trie, and of a tree
    lstm          an LSTM over a trie, and its gradient
    characters    one direction of the character level, with its next-character loss
    trees         the recursion over stems and words, and its gradient
    sentences     from character states to sentence vectors
    softmax       the neighbour loss
    distillation  the distance from words' vectors to a teacher's
    step          all of these in order, on the threads of `workers`
    soap          the warm start's optimizer

`arrays` has what they share. `inference` runs the gates on words outside training.
"""
