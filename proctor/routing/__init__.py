"""From a question to packed evidence and a decision about pixels."""
