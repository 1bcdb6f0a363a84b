"""The way of a question, from its options to its result. `graph` has the order of the steps."""
