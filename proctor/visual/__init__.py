"""The tier that the cascade escalates to."""
