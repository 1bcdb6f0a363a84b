"""VizoMem's hierarchical memory (ViHM): a manager model files what was said as entries in six stores."""
