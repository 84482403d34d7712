"""The training step of `cmw_text`."""
