"""What training ends in, and the maths that makes vectors from it. Nothing here needs Keras.

export          `Export`: words, text settings and plain tables
postprocessing  from trained weights to those tables, with `retrofitting`
pooling         from a text's tokens to its vector, by `word_means` or `term_sums`
unseen          vectors for words outside the vocabulary, by way of `spellings`
"""
