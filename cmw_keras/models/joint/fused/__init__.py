"""Training a joint model on the fused kernel, in the place of its Keras graph."""
