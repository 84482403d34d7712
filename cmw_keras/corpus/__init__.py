"""Tokenized text on disk, and vocabularies counted from it.

A token's way in: `Corpus.build` hands a reader's events to `building.Build`. `encoding` turns them
into chunks of word numbers, by way of `lookup_encoder` for the built-in tokenizer, and `writer`
stores those. `stored.StoredCorpus.read` gives them back as a `Passage`, from which each family
makes its batches.
"""

from cmw_keras.corpus.corpus import Corpus
from cmw_keras.corpus.stored import Passage
from cmw_keras.corpus.vocabulary import Vocabulary

__all__ = ["Corpus", "Passage", "Vocabulary"]
