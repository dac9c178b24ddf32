"""A model of the tools, learned from cassettes. It answers only what its evidence supports."""
