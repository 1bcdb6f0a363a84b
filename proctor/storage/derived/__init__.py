"""What is made from several turns, and goes when one of them does: summaries, notes, entries and digests."""
