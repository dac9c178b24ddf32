"""Other tools' recordings, turned into exchanges."""
