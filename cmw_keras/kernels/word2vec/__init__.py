"""word2vec and joint learning."""
