"""One reader for each type of file. A new type is a class here, and its entry in `registry`."""
