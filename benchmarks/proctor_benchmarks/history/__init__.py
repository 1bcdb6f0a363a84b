"""Ways to keep a long thread within a budget, compared by what a reader could still find in it."""
