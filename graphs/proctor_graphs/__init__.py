"""The LangGraph state machines, and `Memory`, which runs them."""
