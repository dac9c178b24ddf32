"""The providers as one run has them: which are there, their addresses, and the keys that stand in for real ones."""
