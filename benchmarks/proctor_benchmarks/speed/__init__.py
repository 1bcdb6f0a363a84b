"""How fast Proctor recalls and adds as a store grows, and what it costs in memory and indexing time."""
