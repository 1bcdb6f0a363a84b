"""The cost dashboard: a web page on the ledger, served or written to one file. It loads no model."""
