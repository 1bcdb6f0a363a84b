"""The way of a turn: `submissions` parses it, `graph` stores its text, and `worker` runs its slow `jobs` later."""
