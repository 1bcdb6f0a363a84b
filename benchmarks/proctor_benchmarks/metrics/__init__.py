"""How a context and an answer are scored, and how sure the means of those scores are."""
