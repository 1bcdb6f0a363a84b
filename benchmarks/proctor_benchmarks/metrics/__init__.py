"""How a context and an answer are scored."""
