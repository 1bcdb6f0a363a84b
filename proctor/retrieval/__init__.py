"""From a message to the text that a model reads: understand it, search, rank, and quote."""
