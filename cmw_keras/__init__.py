"""A Keras 3 model zoo for word embeddings."""
