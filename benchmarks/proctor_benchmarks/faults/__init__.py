"""What a store survives: kills, many writers at once, and input of ten times the usual size."""
