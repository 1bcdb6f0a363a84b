"""Turns messages and files into text that can be indexed."""
