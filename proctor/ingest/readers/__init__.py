"""One function for each type of file. A new type is a function here, and its entry in `registry`."""
