"""Tokens, prices and the ledger."""
