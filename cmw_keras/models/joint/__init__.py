"""Wang et al.'s joint learning of word, sentence, paragraph and document vectors."""
