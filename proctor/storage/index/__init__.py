"""The search index: derived from the catalog, and holding keys, vectors and filter fields but never text."""
