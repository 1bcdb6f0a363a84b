"""The manager: a chat model that keeps a digest of each user, and files entries in the six stores of VizoMem's ViHM."""
