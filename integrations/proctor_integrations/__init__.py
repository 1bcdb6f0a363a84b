"""Where Proctor meets agents, terminals and browsers."""
