"""Offline benchmarks: data sets, systems, metrics and reports."""
