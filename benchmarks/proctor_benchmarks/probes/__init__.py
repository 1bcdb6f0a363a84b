"""A check-up for visual memory after MemEye: persistence, accuracy and consistency, on pictures drawn on the spot."""
