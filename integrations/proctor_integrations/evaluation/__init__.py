"""`proctor eval`: how well a memory serves a team's own questions, and at what cost."""
