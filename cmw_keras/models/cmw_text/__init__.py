"""`cmw_text`: sentence and document vectors, composed from words and their prefixes."""
