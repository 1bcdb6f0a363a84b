"""The catalog, the blobs and the index."""
