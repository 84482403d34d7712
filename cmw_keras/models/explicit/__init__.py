"""Levy and Goldberg's explicit vectors: positional PPMI, counted and not trained."""
