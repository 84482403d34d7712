"""Tokenized text on disk, and vocabularies counted from it."""

from cmw_keras.corpus.corpus import Corpus, Passage
from cmw_keras.corpus.vocabulary import Vocabulary

__all__ = ["Corpus", "Passage", "Vocabulary"]
