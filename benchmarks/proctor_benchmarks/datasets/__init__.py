"""Loaders, each from a public data set's own files to cases."""
