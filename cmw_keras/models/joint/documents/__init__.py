"""The vectors of sentences, paragraphs and documents: storing, starting and inferring them."""
