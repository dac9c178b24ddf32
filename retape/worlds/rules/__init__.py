"""The small languages in which a world file states its rules. Nothing in them can run code."""
