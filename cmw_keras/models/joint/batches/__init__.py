"""Turning a corpus into batches, for the Keras graph and for the fused kernel."""
