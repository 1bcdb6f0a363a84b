"""Proctor: multimodal memory that answers from text first."""
