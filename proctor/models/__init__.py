"""Small protocols for each model, with local defaults that load on first use."""
