"""A turn's life: it is written, listed, replaced and forgotten."""
